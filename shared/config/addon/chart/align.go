package chart

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// align returns, for each form in our text, what one of their texts has in its place, or nothing.
func align(ours string, found []occurrence, theirs []string) []string {
	if len(theirs) == 0 {
		return nil
	}
	joined := strings.Join(theirs, "\n")
	var texts []string
	if fillings := fitting(ours, found, theirs); len(fillings) > 0 {
		texts = fillings[0]
	} else {
		texts = alignRoughly(ours, found, theirs[0], joined)
	}
	for i, o := range found {
		if o.isPEM {
			texts[i] = alignPEM(ours, o, joined)
		}
	}
	return texts
}

// fitting returns the fillings, with the forms' own shapes, that make our text one of theirs.
func fitting(ours string, found []occurrence, theirs []string) (fillings [][]string) {
	for _, text := range theirs {
		if holes := fill(ours, found, text); holes != nil && slices.EqualFunc(holes, found, hasShape) {
			fillings = append(fillings, holes)
		}
	}
	return fillings
}

// alignRoughly is for texts that differ in more than generated values. Another version of the
// chart may have other lines or words around a value, or ask for another length.
func alignRoughly(ours string, found []occurrence, likeliest, theirs string) []string {
	texts, scores := make([]string, len(found)), make([]int, len(found))
	lines, loose := strings.Split(theirs, "\n"), fill(ours, found, likeliest)
	for i, o := range found {
		if texts[i], scores[i] = bySurroundings(ours, o, theirs); texts[i] == "" {
			texts[i] = byLine(ours, found, o, lines)
		}
		if texts[i] == "" && loose != nil && !strings.Contains(loose[i], "\n") {
			texts[i] = loose[i]
		}
	}
	// A value that is new in our text must not take one of theirs that belongs elsewhere.
	owners := map[string]int{}
	for i, text := range texts {
		if owner, taken := owners[text]; !taken || scores[i] > scores[owner] {
			owners[text] = i
		}
	}
	for i, text := range texts {
		if found[owners[text]].form != found[i].form || slices.ContainsFunc(found, func(o occurrence) bool { return o.text == text }) {
			texts[i] = ""
		}
	}
	return texts
}

// byLine looks for the one line of theirs that is the form's line, but for the forms in it.
func byLine(ours string, found []occurrence, wanted occurrence, theirs []string) string {
	start := strings.LastIndexByte(ours[:wanted.start], '\n') + 1
	rest, _, _ := strings.Cut(ours[wanted.end:], "\n")
	end := wanted.end + len(rest)
	var inLine []occurrence
	position := 0
	for _, o := range found {
		if o == wanted {
			position = len(inLine)
		}
		if start <= o.start && o.end <= end {
			inLine = append(inLine, occurrence{o.form, o.start - start, o.end - start})
		}
	}
	if fillings := fitting(ours[start:end], inLine, theirs); len(fillings) == 1 {
		return fillings[0][position]
	}
	return ""
}

func hasShape(text string, o occurrence) bool {
	if o.call != nil && (o.call.function == "now" || o.call.function == "randInt") {
		return o.call.accepts(text) // Their lengths vary.
	}
	return len(text) == len(o.text) || o.function == "b64enc" && !strings.ContainsAny(text, " \n")
}

// fill returns what makes our text theirs when it is put in place of the forms, or nil if nothing does.
func fill(ours string, found []occurrence, theirs string) []string {
	holes := []string{}
	if len(found) == 0 {
		if ours != theirs {
			return nil
		}
		return holes
	}
	rest, starts := strings.CutPrefix(theirs, ours[:found[0].start])
	rest, ends := strings.CutSuffix(rest, ours[found[len(found)-1].end:])
	if !starts || !ends {
		return nil
	}
	for i, o := range found[:len(found)-1] {
		between, length := ours[o.end:found[i+1].start], len(o.text)
		if length > len(rest) || !strings.HasPrefix(rest[length:], between) {
			if length = strings.Index(rest, between); length < 0 {
				return nil
			}
		}
		holes, rest = append(holes, rest[:length]), rest[length+len(between):]
	}
	return append(holes, rest)
}

// bySurroundings returns the one word of the form's shape that has most of our text around it.
func bySurroundings(ours string, o occurrence, theirs string) (best string, bestScore int) {
	alphabet := letters + digits + o.text
	switch {
	case o.function == "b64enc" || o.call != nil && (o.call.function == "randBytes" || o.call.function == "encryptAES"):
		alphabet += "+/"
	case o.call != nil && o.call.function == "bcrypt":
		alphabet += "./"
	}
	before, after := "\n"+ours[:o.start], ours[o.end:]+"\n"
	theirs = "\n" + theirs + "\n"
	for start := 1; start < len(theirs); start++ {
		end := start
		for end < len(theirs) && strings.IndexByte(alphabet, theirs[end]) >= 0 {
			end++
		}
		if text := theirs[start:end]; text != "" && hasShape(text, o) && (text == o.text || !strings.Contains(before, text) && !strings.Contains(after, text)) {
			// A separator alone says little, unless the value also ends the text.
			shared, follows := sharedEnd(before, theirs[:start]), sharedStart(after, theirs[end:])
			switch score := shared + follows; {
			case shared <= 2 && shared < len(before) && (shared == 0 || after != theirs[end:]):
			case score > bestScore:
				best, bestScore = text, score
			case score == bestScore && text != best:
				best = ""
			}
		}
		start = end
	}
	return best, bestScore
}

const longestContext = 500

func sharedStart(a, b string) (n int) {
	for n < min(len(a), len(b), longestContext) && a[n] == b[n] {
		n++
	}
	return n
}

func sharedEnd(a, b string) (n int) {
	for n < min(len(a), len(b), longestContext) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

var (
	pemBlock  = regexp.MustCompile(`(?s)-----BEGIN ([A-Z ]+)-----(.*?)-----END `)
	pemLayout = regexp.MustCompile(`\s|\\n`)
)

// pemBlocks returns the certificates, or the keys, in a text that may have indented or escaped them.
func pemBlocks(text string, certificates bool) (blocks []string) {
	for _, match := range pemBlock.FindAllStringSubmatch(text, -1) {
		der, err := base64.StdEncoding.DecodeString(pemLayout.ReplaceAllString(match[2], ""))
		if err == nil && certificates == (match[1] == "CERTIFICATE") {
			blocks = append(blocks, encodePEM(match[1], der))
		}
	}
	return blocks
}

// alignPEM prefers the block with as many of its kind before it.
func alignPEM(ours string, o occurrence, theirs string) string {
	isCertificate := o.call.certificate && !o.isKey
	blocks, position := pemBlocks(theirs, isCertificate), len(pemBlocks(ours[:o.start], isCertificate))
	fits := func(block string) bool { return !isCertificate || o.call.accepts(block) }
	if position < len(blocks) && fits(blocks[position]) {
		return blocks[position]
	}
	if i := slices.IndexFunc(blocks, fits); i >= 0 && isCertificate {
		return blocks[i]
	}
	return ""
}
