package chart

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxPlaces    = 16
	contextWords = 6
)

// locate notes in each call where its value has gone.
func (g *generator) locate(fields []field) {
	for _, f := range fields {
		if found := g.find(f.text); len(found) > 0 {
			g.descend(g.placeName(f), f.text, found, nil, false, map[*form]bool{})
		}
	}
}

func (g *generator) placeName(f field) string {
	return fmt.Sprintf("%s %s/%s %s", f.object.kind, g.masked(f.object.namespace), g.masked(f.object.name), strings.Replace(f.path, ".stringData.", ".data.", 1))
}

func (g *generator) descend(name, text string, found []occurrence, outer []string, hashed bool, visited map[*form]bool) {
	for i, o := range found {
		if visited[o.form] {
			continue
		}
		visited[o.form] = true
		var after []string
		if !o.isPEM {
			after = append(wordsBefore(text, found[:i], o.start), outer...)
			after = after[:min(len(after), contextWords)]
		}
		for _, f := range g.byText[o.text] {
			if f.call != nil {
				f.call.reached(Place{name, after}, hashed, f.isKey)
			}
		}
		// A checksum over several values does not tell them apart, and a certificate does not show its CA.
		hides := o.call != nil || o.mixed && slices.Contains(hashing, o.function)
		g.descend(name, o.input, o.inner, after, hashed || hides, visited)
	}
}

func (c *call) reached(place Place, hashed, isKey bool) {
	places := &c.shown
	if hashed {
		places = &c.hashed
	} else if isKey {
		c.keyShown = true
	}
	if len(place.After) == 0 {
		place.After = nil
	}
	if len(*places) < maxPlaces && !slices.ContainsFunc(*places, func(p Place) bool { return p.Field == place.Field }) {
		*places = append(*places, place)
	}
}

var word = regexp.MustCompile(`[\pL\pN_-]+`)

// wordsBefore leaves out the words of other generated values.
func wordsBefore(text string, earlier []occurrence, start int) (words []string) {
	const reach = 200
	from := max(start-reach, 0)
	near := []byte(text[from:start])
	for _, o := range earlier {
		for i := max(o.start, from); i < o.end; i++ {
			near[i-from] = ' '
		}
	}
	for _, w := range slices.Backward(word.FindAllString(string(near), -1)) {
		if words = append(words, digest(w)[:4]); len(words) == contextWords {
			break
		}
	}
	return words
}

// masked puts a star for each generated part of a name.
func (g *generator) masked(name string) string {
	for _, o := range slices.Backward(g.find(name)) {
		// A number of one or two digits is more likely chance, and so is a checksum of nothing generated.
		if len(o.text) > 2 && o.generated {
			name = name[:o.start] + "*" + name[o.end:]
		}
	}
	return name
}

// likeness is 0 unless two sets of places share a field, and the word before the value in it.
func likeness(a, b []Place) (score int) {
	for _, p := range a {
		for _, q := range b {
			if p.Field != q.Field {
				continue
			}
			shared := 0
			for shared < min(len(p.After), len(q.After)) && p.After[shared] == q.After[shared] {
				shared++
			}
			if shared > 0 || len(p.After)+len(q.After) == 0 {
				score += 1 + shared
			}
		}
	}
	return score
}

// rematch gives each call the entry that was last seen in its places. It reports whether any call had another.
func (g *generator) rematch() (assigned map[callKey]*entry, changed bool) {
	type pair struct {
		call  *call
		entry *entry
		rank  [3]int
	}
	one := map[bool]int{true: 1}
	var pairs []pair
	for _, c := range g.calls {
		for _, e := range g.entries {
			if e.Function != c.function || e.Arguments != c.arguments {
				continue
			}
			// Where either has no known place, the order of the calls is all there is to go by.
			score, byOrder := likeness(c.places(), e.Places), e == c.entry || e.Call == c.call
			if score > 0 || byOrder && (len(c.places()) == 0 || len(e.Places) == 0) {
				pairs = append(pairs, pair{c, e, [3]int{score, one[!e.fresh], one[e == c.entry]}})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return slices.Compare(b.rank[:], a.rank[:]) })
	assigned = map[callKey]*entry{}
	taken := map[*entry]bool{}
	for _, p := range pairs {
		if assigned[p.call.callKey] == nil && !taken[p.entry] {
			assigned[p.call.callKey], taken[p.entry] = p.entry, true
		}
	}
	for _, c := range g.calls {
		e, matched := assigned[c.callKey]
		if !matched {
			assigned[c.callKey] = nil
		}
		changed = changed || e != c.entry
	}
	return assigned, changed
}

// notePlaces records where the values went. A run in which lookup stood in for some of them only fills the gaps.
func (g *generator) notePlaces(complete bool) {
	for _, c := range g.calls {
		if places := c.places(); len(places) > 0 && (complete || len(c.entry.Places) == 0) {
			c.entry.Places = places
		}
	}
}
