package watchcmd

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/cmd/slipway/internal/runview"
	"github.com/slipway-dev/slipway/shared/engine/history"
)

// A message that differs only in a span of time is no news.
var spans = regexp.MustCompile(`\b(\d+[dhms])+\b`)

// lines is the view for logs and pipes.
type lines struct {
	to   io.Writer
	said map[string]string
	// past names the runs that were over, and not the latest, when the watch began.
	past map[string]bool
}

func newLines(to io.Writer) *lines { return &lines{to: to, said: map[string]string{}} }

func (l *lines) show(seen observation, now time.Time) {
	if seen.trouble != nil {
		l.say(now, "registry", "trying again: "+seen.trouble.Error())
		return
	}
	delete(l.said, "registry")
	if l.past == nil {
		l.past = map[string]bool{}
		for _, run := range seen.runs[min(1, len(seen.runs)):] {
			l.past[run.Name] = true
		}
	}
	for _, run := range slices.Backward(seen.runs) {
		if !l.past[run.Name] {
			l.showRun(run, now)
		}
	}
	for _, o := range seen.clusters {
		if word, detail := runview.Activity(o, now); !seen.single || o.State.Lock == nil {
			l.say(now, o.Alias, word+": "+detail)
		} else {
			delete(l.said, o.Alias)
		}
	}
}

func (l *lines) showRun(run history.Run, now time.Time) {
	l.say(now, run.Name+" started", run.URL)
	for _, step := range runview.Steps(run) {
		if !step.Began.IsZero() {
			l.say(now, run.Name+" "+step.Name, string(step.Outcome)+": "+step.Message)
		}
	}
	if run.Outcome != history.Running {
		l.say(now, run.Name, fmt.Sprintf("%s after %s: %s", run.Outcome, took(run.Began, run.Ended, now), run.Cause))
		l.past[run.Name] = true
	}
}

func (l *lines) say(now time.Time, subject, news string) {
	gist := spans.ReplaceAllString(news, "")
	if before, said := l.said[subject]; !said || before != gist {
		l.said[subject] = gist
		fmt.Fprintln(l.to, now.Format(time.TimeOnly), strings.TrimSuffix(output.Line(subject+": "+news), ":"))
	}
}
