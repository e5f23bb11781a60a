package main

import (
	"io"
	"strings"
	"testing"
)

func TestTheSummaryCountsAFactOnlyIfAllItsTestsPassed(t *testing.T) {
	var r report
	rest := r.read(strings.NewReader(`{"Action":"pass","Test":"TestFact01A"}
{"Action":"output","Test":"TestFact02A/part","Output":"the cause"}
{"Action":"fail","Test":"TestFact02A/part"}
{"Action":"fail","Test":"TestFact02A"}
{"Action":"pass","Test":"TestFact02B"}
{"Action":"pass","Test":"TestFact03And04A"}
{"Action":"pass","Test":"TestReferenceA"}
{"Action":"pass","Test":"TestScenarioA"}
{"Action":"skip","Test":"TestScenarioB"}
{"Action":"output","Test":"TestScenarioC","Output":"panic"}
`), io.Discard)
	r.place = "a test"
	if got, want := r.summary(), "In a test, 3 facts, 1 check of the API reference and 1 scenario held; 2 failed."; got != want || r.passed() {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(r.markdown(), "## Failed: TestFact02A\n\n    the cause") || rest != "panic" {
		t.Errorf("the cause is lost, or the rest %q is not that of the unfinished test:\n%s", rest, r.markdown())
	}
}

func TestATestTakesAsLongAsItsSlowestParallelPart(t *testing.T) {
	var progress strings.Builder
	new(report).read(strings.NewReader(`{"Action":"pass","Test":"TestScenarioA/slow","Elapsed":40}
{"Action":"pass","Test":"TestScenarioA/quick","Elapsed":30}
{"Action":"pass","Test":"TestScenarioA","Elapsed":0}
`), &progress)
	if !strings.Contains(progress.String(), "TestScenarioA (40s)") {
		t.Errorf("got %q", progress.String())
	}
}

func TestOnlyTheAccountsNumberIsConsent(t *testing.T) {
	for answer, consents := range map[string]bool{"123456789012\r\n": true, "": false, "yes\n": false, "123456789013\n": false} {
		if err := confirm(t.Context(), "123456789012", strings.NewReader(answer), io.Discard); (err == nil) != consents {
			t.Errorf("the answer %q: got %v", answer, err)
		}
	}
}
