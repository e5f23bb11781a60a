package chart

import (
	"encoding/base64"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxAdoptionRounds bounds the runs of an adoption. Each settles the values that the next ones are made from.
const maxAdoptionRounds = 50

// adoption changes the ledger until the chart gives the generated values that some other objects have.
type adoption struct {
	theirs fieldIndex
	// pins allows fixing results that cannot be undone. sameInputs says that their objects came from the same
	// chart and values, so that such a result can differ in nothing but generated values.
	pins, sameInputs bool
	// dependent are the places that depend on generated values. It grows from run to run.
	dependent map[string]bool
}

type finding struct {
	*form
	// theirs is what stands in place of the form.
	theirs string
	field  field
}

func (r *rendering) adopt(a adoption, v view) (*run, error) {
	for round := 0; ; round++ {
		current, err := r.solve(v, mode{adopting: true})
		if err != nil {
			return nil, err
		}
		current.notePlaces(v.complete)
		if round == maxAdoptionRounds || !a.apply(current, a.compare(current)) {
			return current, nil
		}
	}
}

func (a adoption) compare(current *run) []finding {
	var findings []finding
	for _, f := range current.fields {
		found := current.find(f.text)
		if len(found) == 0 {
			continue
		}
		name := current.placeName(f)
		if slices.ContainsFunc(found, func(o occurrence) bool { return o.generated }) {
			a.dependent[name] = true
		}
		if a.dependent[name] {
			findings = append(findings, unify(f, f.text, found, a.theirs.counterparts(f, current.masked(f.object.name)), 0)...)
		}
	}
	return findings
}

// unify looks in their texts for what stands where ours has each form, going down through base64.
func unify(f field, ours string, found []occurrence, theirs []string, depth int) (findings []finding) {
	const deepestEncoding = 4
	for i, text := range align(ours, found, theirs) {
		switch o := found[i]; {
		case text == "" || text == o.text:
		case o.function != "b64enc":
			findings = append(findings, finding{o.form, text, f})
		case depth < deepestEncoding:
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				findings = append(findings, unify(f, o.input, o.inner, []string{string(decoded)}, depth+1)...)
			}
		}
	}
	return findings
}

// apply takes the findings nearest to the generated values, since the others may follow from them.
func (a adoption) apply(current *run, findings []finding) bool {
	slices.SortStableFunc(findings, func(x, y finding) int { return x.depth - y.depth })
	applied := -1
	pinned := map[[2]string]bool{}
	for _, f := range findings {
		if applied >= 0 && f.depth > applied {
			break
		}
		// Of twins in one file, only the first that is left is sure to belong to the first field that is left.
		twin := [2]string{f.field.file, f.text}
		if f.call != nil && take(f) || f.call == nil && !pinned[twin] && a.pin(current, f) {
			applied, pinned[twin] = f.depth, true
			current.changes++
		}
	}
	return applied >= 0
}

func take(f finding) bool {
	c, e := f.call, f.call.entry
	switch {
	case !e.fresh:
		return false
	case f.isKey:
		if e.keyAdopted || e.Key == f.theirs {
			return false
		}
		e.Key, e.keyAdopted = f.theirs, true
		return true
	case e.adopted || e.Text == f.theirs:
		return false
	}
	// The hash of a password that is itself lost cannot be checked.
	isLost := func(o occurrence) bool { return o.generated && (o.call == nil || !o.call.entry.adopted) }
	if c.accepts != nil && !c.accepts(f.theirs) && (c.certificate || !slices.ContainsFunc(f.inner, isLost)) {
		return false
	}
	e.Text, e.adopted, e.issued = f.theirs, true, false
	return true
}

func (a adoption) pin(current *run, f finding) bool {
	if !a.pins {
		return false
	}
	twins := current.byText[f.text]
	unpinned := func(twin *form) bool { return twin.call == nil && current.pin(twin.pin) == nil }
	i := slices.IndexFunc(twins, func(twin *form) bool { return unpinned(twin) && twin.file == f.field.file })
	if i < 0 {
		i = slices.IndexFunc(twins, unpinned)
	}
	if i < 0 || !a.hidesNoChange(current, twins[i]) {
		return false
	}
	isTime := len(f.inner) == 1 && f.inner[0].call != nil && f.inner[0].call.function == "now"
	current.pins = append(current.pins, &pinEntry{Pin{twins[i].pin, []byte(f.theirs), !f.mixed && !isTime}, true})
	return true
}

// hidesNoChange keeps a pin from holding a checksum still when the configuration under it has changed.
func (a adoption) hidesNoChange(current *run, f *form) bool {
	for f.mixed && len(f.inner) == 1 && f.inner[0].text == f.input {
		f = f.inner[0].form
	}
	if !f.mixed {
		return true
	}
	documents, err := readDocuments("", []byte(f.input), sameLine)
	if err != nil || len(documents) == 0 {
		return a.sameInputs
	}
	for _, ours := range fieldsOf(documents, a.theirs.namespace, asItIs) {
		if strings.HasPrefix(ours.path, ".metadata.") {
			continue
		}
		theirs, found := a.theirs.counterparts(ours, current.masked(ours.object.name)), current.find(ours.text)
		if !slices.ContainsFunc(theirs, func(text string) bool { return fill(ours.text, found, text) != nil }) {
			return false
		}
	}
	return true
}

// fieldIndex finds the fields of objects by kind and path.
type fieldIndex struct {
	namespace string
	fields    map[[2]string][]field
}

func indexFields(documents []document, namespace string) fieldIndex {
	index := fieldIndex{namespace, map[[2]string][]field{}}
	add := func(f field) {
		key := [2]string{f.object.kind, withoutItemNames(f.path)}
		index.fields[key] = append(index.fields[key], f)
	}
	for _, f := range fieldsOf(documents, namespace, asItIs) {
		add(f)
		// Another version of the chart may write a Secret the other way.
		if key, plain := strings.CutPrefix(f.path, ".stringData."); plain {
			f.path, f.text = ".data."+key, base64.StdEncoding.EncodeToString([]byte(f.text))
			add(f)
		} else if key, encoded := strings.CutPrefix(f.path, ".data."); encoded && f.object.kind == "Secret" {
			decoded, _ := base64.StdEncoding.DecodeString(f.text) // The API server has accepted it.
			f.path, f.text = ".stringData."+key, string(decoded)
			add(f)
		}
	}
	return index
}

var itemName = regexp.MustCompile(`\[[^\]]*\]`)

func withoutItemNames(path string) string { return itemName.ReplaceAllString(path, "[]") }

// counterparts are the texts of their fields that stand where ours does, the likeliest first. Names have stars for generated parts.
func (x fieldIndex) counterparts(ours field, name string) (texts []string) {
	matches := func(pattern, text string) bool {
		matched, _ := path.Match(strings.NewReplacer("[", `\[`, "?", `\?`, `\`, `\\`).Replace(pattern), text)
		return matched
	}
	for _, f := range x.fields[[2]string{ours.object.kind, withoutItemNames(ours.path)}] {
		switch {
		case f.object.namespace != ours.object.namespace || !matches(name, f.object.name) || !matches(ours.path, f.path):
		case f.ordinal == ours.ordinal && (f.object.name == ours.object.name || len(texts) == 0):
			texts = slices.Insert(texts, 0, f.text)
		default:
			texts = append(texts, f.text)
		}
	}
	return texts
}
