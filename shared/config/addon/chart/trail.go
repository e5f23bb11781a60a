package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxForms       = 5 * maxGenerated
	maxOccurrences = 1000
	// maxSearch bounds the bytes that one execution looks through for forms.
	maxSearch = 4 << 30
	// A shorter text turns up by chance, and so only counts as a whole word or beside another form.
	shortestForm = 5
)

// form is a generated value, or what a function has made of a text with such values in it.
type form struct {
	text string
	// call is set for a generated value itself.
	call         *call
	isKey, isPEM bool

	function, input string
	// inner are the forms in input.
	inner []occurrence
	depth int
	// generated is set if it depends on a generated value, and mixed if on anything else.
	generated, mixed bool
	// pin is the key of the Pin that would fix it, and file is where it was made.
	pin, file string
}

type occurrence struct {
	*form
	start, end int
}

// twins are forms with one text, such as the same checksum in two files.
type twins []*form

func (t twins) first() *form {
	if len(t) == 0 {
		return nil
	}
	return t[0]
}

// trail follows generated values through a chart's functions by their text.
type trail struct {
	forms    []*form
	byText   map[string]twins
	searched int64
	// sites counts equal calls in a file.
	sites map[string]int
}

func (g *generator) track(f *form) {
	if g.standIns || f.text == "" || len(g.forms) >= maxForms || len(g.byText[f.text]) >= maxOccurrences {
		return
	}
	f.generated = f.call != nil
	for _, o := range f.inner {
		f.depth, f.generated = max(f.depth, o.depth+1), f.generated || o.generated
	}
	if g.byText == nil {
		g.byText = map[string]twins{}
	}
	if g.byText[f.text] == nil {
		g.forms = append(g.forms, f)
	}
	g.byText[f.text] = append(g.byText[f.text], f)
}

func (g *generator) trackResult(c *call, text, input string) {
	g.track(&form{text: distinctive(text), call: c, isPEM: strings.HasPrefix(text, pemStart), input: input, inner: g.find(input)})
}

const pemStart = "-----BEGIN "

// distinctive returns the last full line of a PEM block, which is found however the block was indented or escaped.
func distinctive(text string) string {
	if !strings.HasPrefix(text, pemStart) {
		return text
	}
	block, _, _ := strings.Cut(text, "\n-----END ")
	for _, line := range slices.Backward(strings.Split(block, "\n")) {
		if len(line) == 64 {
			return line
		}
	}
	return text
}

// find returns the forms in text, in order and without overlaps.
func (t *trail) find(text string) []occurrence {
	var found []occurrence
	for _, f := range t.forms {
		if t.searched += int64(len(text)); t.searched > maxSearch {
			return nil
		}
		for from, count := 0, 0; count < maxOccurrences; count++ {
			at := strings.Index(text[from:], f.text)
			if at < 0 {
				break
			}
			o := occurrence{f, from + at, from + at + len(f.text)}
			found, from = append(found, o), o.end
		}
	}
	if len(found) == 0 {
		return nil
	}
	starts, ends := map[int]bool{}, map[int]bool{}
	for _, o := range found {
		starts[o.start], ends[o.end] = true, true
	}
	found = slices.DeleteFunc(found, func(o occurrence) bool {
		return len(o.text) < shortestForm && (isWordAt(text, o.start-1) && !ends[o.start] || isWordAt(text, o.end) && !starts[o.end])
	})
	slices.SortStableFunc(found, func(a, b occurrence) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	end := 0
	return slices.DeleteFunc(found, func(o occurrence) bool {
		overlaps := o.start < end
		if !overlaps {
			end = o.end
		}
		return overlaps
	})
}

func isWordAt(text string, i int) bool {
	return i >= 0 && i < len(text) && strings.IndexByte(letters+digits, text[i]) >= 0
}

var (
	hashing = strings.Fields("sha1sum sha256sum sha512sum adler32sum")
	// altering are the functions that may leave a value unrecognisable.
	altering = slices.Concat(hashing, strings.Fields(`b64enc b64dec b32enc lower upper title untitle swapcase snakecase camelcase kebabcase
		trunc substr abbrev nospace trim trimAll trimPrefix trimSuffix replace regexFind mustRegexFind regexReplaceAll mustRegexReplaceAll
		regexReplaceAllLiteral mustRegexReplaceAllLiteral urlquery unixEpoch derivePassword`))
)

// follow is shown each text that a function returns, and returns the text to use.
func (g *generator) follow(function string, args []any, result string) string {
	if g.standIns || len(g.forms) == 0 && len(g.pins) == 0 && !g.adopting {
		return result
	}
	if slices.Contains(altering, function) {
		return g.derive(function, args, result)
	}
	for _, arg := range args {
		if at, isTime := arg.(time.Time); isTime {
			result = strings.Replace(result, at.String(), g.printed(at), 1)
		}
	}
	return result
}

// printed is a time as the release that it was recovered from has it.
func (g *generator) printed(at time.Time) string {
	if f := g.times[at]; f != nil {
		return f.text
	}
	return at.String()
}

func (g *generator) derive(function string, args []any, result string) string {
	f := &form{text: result, function: function, file: g.outerFile}
	for _, arg := range args {
		if input, inner := g.formsOf(arg); len(inner) > 0 || len(f.inner) == 0 {
			f.input, f.inner = input, inner
		}
	}
	f.mixed = len(f.inner) != 1 || f.inner[0].mixed || len(f.inner[0].text) != len(f.input)
	survives := !slices.ContainsFunc(f.inner, func(o occurrence) bool { return !strings.Contains(result, o.text) })
	// A checksum may cover a generated value that came back through lookup, and so is not known as one.
	isHash := slices.Contains(hashing, function)
	if survives && !isHash {
		return result
	}
	if f.pin = digest(function, args); f.mixed {
		// Helm gives another result in each place, since it generates anew each time.
		if g.sites == nil {
			g.sites = map[string]int{}
		}
		site := digest(f.pin, f.file)
		g.sites[site]++
		f.pin = fmt.Sprintf("%s#%d", site, g.sites[site])
	}
	if pin := g.pin(f.pin); pin != nil {
		f.text, g.usedPins = string(pin.Result), append(g.usedPins, pin)
	}
	if len(f.inner) > 0 || g.adopting {
		g.track(f)
	}
	return f.text
}

func (g *generator) formsOf(arg any) (string, []occurrence) {
	switch arg := arg.(type) {
	case string:
		return arg, g.find(arg)
	case time.Time:
		f := g.times[arg]
		if f == nil { // It may have been computed from the latest.
			for _, c := range slices.Backward(g.calls) {
				if c.function == "now" {
					f = g.byText[c.entry.Text].first()
					break
				}
			}
		}
		if f != nil {
			return f.text, []occurrence{{f, 0, len(f.text)}}
		}
	}
	return "", nil
}
