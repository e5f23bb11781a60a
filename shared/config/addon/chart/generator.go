package chart

import (
	"fmt"
	"slices"
	"time"
)

// generator answers the calls of one execution from the ledger, and follows where the answers go.
type generator struct {
	*ledger
	mode
	// assigned overrides the search for a call's entry. A nil entry asks for a new one.
	assigned map[callKey]*entry

	calls    []*call
	byKey    map[callKey]*call
	taken    map[*entry]bool
	usedPins []*pinEntry
	// times are the results of now.
	times map[time.Time]*form
	trail

	// outerFile is the one whose objects are being made. It differs from file while that is included.
	outerFile, file string
	counts          map[[2]string]int
}

type mode struct {
	standIns bool
	// adopting leaves certificates as they are, however old or ill-matched, and follows every checksum.
	adopting bool
}

type callKey struct{ function, arguments, call string }

type call struct {
	callKey
	entry *entry
	// accepts reports whether a text from a live object could be this call's result. Nil accepts any.
	accepts func(text string) bool

	certificate bool
	// issuer is the CA of a signed certificate, and issuerCall the call that made it, if one did.
	issuer     string
	issuerCall *call
	reissue    func() error

	// shown are the fields that hold the value, and hashed those that only depend on it.
	shown, hashed []Place
	keyShown      bool
}

func (c *call) places() []Place {
	if len(c.shown) > 0 {
		return c.shown
	}
	return c.hashed
}

func newGenerator(l *ledger, m mode, assigned map[callKey]*entry) *generator {
	g := &generator{ledger: l, mode: m, assigned: assigned, byKey: map[callKey]*call{}, taken: map[*entry]bool{}, times: map[time.Time]*form{}}
	for _, e := range assigned {
		g.taken[e] = true
	}
	return g
}

func (g *generator) startFile(name string) {
	g.outerFile = fromRoot(name)
	g.enterFile(name)
}

func (g *generator) enterFile(name string) (leave func()) {
	file, counts := g.file, g.counts
	g.file, g.counts = fromRoot(name), map[[2]string]int{}
	return func() { g.file, g.counts = file, counts }
}

// begin finds a call's entry. A new one is empty, and joins the ledger when it is given to record.
func (g *generator) begin(function string, arguments ...any) (*call, error) {
	key := callKey{function: function}
	if len(arguments) > 0 {
		key.arguments = digest(arguments...)
	}
	signature := [2]string{function, key.arguments}
	g.counts[signature]++
	key.call = fmt.Sprintf("%s#%d", g.file, g.counts[signature])
	if c := g.byKey[key]; c != nil {
		return c, nil
	}
	if len(g.calls) >= maxGenerated {
		return nil, spoken(fmt.Sprintf("the chart generates more than %d values: look for a runaway range", maxGenerated))
	}
	e, decided := g.assigned[key]
	if !decided {
		if i := slices.IndexFunc(g.entries, func(e *entry) bool { return !g.taken[e] && key == callKey{e.Function, e.Arguments, e.Call} }); i >= 0 {
			e = g.entries[i]
		}
	}
	if e == nil {
		e = &entry{Value: Value{Function: function, Arguments: key.arguments, Call: key.call}, fresh: true}
	}
	c := &call{callKey: key, entry: e}
	g.calls, g.byKey[key], g.taken[e] = append(g.calls, c), c, true
	return c, nil
}

func (g *generator) isNew(e *entry) bool { return e.fresh && !slices.Contains(g.entries, e) }

func (g *generator) record(e *entry) { g.entries = append(g.entries, e) }

// slowly does work that is limited by its count, so that a slow machine does not make a sound chart fail.
func (g *generator) slowly(weight int, work func() (string, error)) (string, error) {
	if g.slowCalls += weight; g.slowCalls > maxSlowCalls {
		return "", spoken("the chart makes too many keys and password hashes: look for a runaway range")
	}
	defer func(start time.Time) { g.slowTime += time.Since(start) }(time.Now())
	return work()
}
