// Package yamlfile reads the YAML and JSON that people write. Every error names
// the file and line, and none quotes a value, because values may be secret.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on one file.
const (
	MaxSize  = 64 << 20
	MaxDepth = 200
	// MaxValues counts keys and values, with aliases expanded. So many fit into a function's memory.
	MaxValues = 2_000_000
	// maxExpandedSize bounds the text that aliases can multiply.
	maxExpandedSize = 4 * MaxSize
)

// File is a parsed file.
type File struct {
	Name string
	// Documents holds the root of each document that is not empty. Aliases and
	// merge keys are resolved, so nodes may be shared and must not be changed.
	Documents []*yaml.Node
	// Repeated lists keys that were given twice. Documents keep the later value.
	Repeated Problems
}

// Decode reads a file of one document into target; see File.Decode.
func Decode(name string, content []byte, target any) error {
	file, err := Parse(name, content)
	if err != nil {
		return err
	}
	return file.Decode(target).Err()
}

// Parse reads any number of YAML documents. JSON is one such document.
func Parse(name string, content []byte) (*File, error) {
	text, err := Text(name, content)
	if err != nil {
		return nil, err
	}
	// The parser refuses these too, but names no line.
	if at := bytes.IndexFunc(text, isControl); at >= 0 {
		return nil, problemAt(name, lineAt(text, at), "has the control character %U: remove it", text[at])
	}
	if mostValues(text) > MaxValues {
		return nil, problemAt(name, 0, "has more than %d values, going by its lines and punctuation: split it", MaxValues)
	}
	roots, err := parseYAML(text)
	if err != nil {
		return nil, syntaxProblem(name, text, err)
	}
	return resolve(name, roots)
}

func isControl(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }

// mostValues estimates from above, so that a flood of tiny values is refused before memory is spent on them.
func mostValues(text []byte) (values int) {
	// In {a, b} and in "? a", each key brings a null along.
	for mark, weight := range map[string]int{"\n": 1, ":": 1, "[": 1, "{": 1, "- ": 1, "-\t": 1, "-\r": 1, ",": 2, "? ": 2, "?\t": 2, "?\r": 2} {
		values += weight * bytes.Count(text, []byte(mark))
	}
	return values
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(asYAML11(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// jsonToken matches a tab, or a string with the colon that may follow it.
var jsonToken = regexp.MustCompile(`\t|"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// asYAML11 respells, line for line, what YAML 1.2 allows and the parser does not: a byte order mark before
// a later document and, in JSON, the escapes \/ and \ud83d\ude00, tabs anywhere, and a line break before a colon.
func asYAML11(text []byte) []byte {
	if !json.Valid(text) {
		text = bytes.ReplaceAll(text, []byte("\r\r\n"), []byte("\r\n")) // CRLF that was converted twice is one line break.
		return bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	}
	return jsonToken.ReplaceAllFunc(text, func(token []byte) []byte {
		var value string
		if json.Unmarshal(bytes.TrimSuffix(token, []byte(":")), &value) != nil {
			return []byte(" ")
		}
		quoted := strconv.Quote(value) // YAML has all of Go's escapes.
		if bytes.HasSuffix(token, []byte(":")) {
			quoted += ":" + strings.Repeat("\n", bytes.Count(token, []byte("\n")))
		}
		return []byte(quoted)
	})
}

var (
	parserLine    = regexp.MustCompile(`^line (\d+): `)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	noBreakSpace  = regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`)
	slashComment  = regexp.MustCompile(`(?m)^\s*//`)
)

func syntaxProblem(name string, text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	// The "anchor" may be an unquoted password, so it is not repeated.
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		return problemAt(name, lineAt(text, bytes.Index(text, []byte("*"+match[1]))),
			"a value that starts with * names no anchor: define the anchor above, or quote the value")
	}
	line := 1
	if match := parserLine.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	remedy := "check the indentation, quotes and brackets from this line on"
	switch {
	case strings.Contains(message, "max depth"):
		return tooDeep(name, line)
	case bytes.HasPrefix(text, []byte("```")):
		remedy = "remove the ``` lines around it"
	case nearLine(text, line, noBreakSpace):
		remedy = "there is a no-break space here, as web pages and chats paste it: type an ordinary one"
	case nearLine(text, line, slashComment):
		remedy = "a comment starts with #, not //"
	case strings.Contains(message, "tab character"), strings.Contains(message, "cannot start any token"):
		remedy = "indent with spaces, not tabs, and quote values that start with @, ` or %"
	case strings.Contains(message, "mapping values are not allowed"):
		remedy = `check the indentation, and quote values that contain ": "`
	}
	return problemAt(name, line, "not valid YAML (%s): %s", message, remedy)
}

// nearLine searches a line and its neighbours, because the parser may notice a mistake some lines late.
func nearLine(text []byte, line int, cause *regexp.Regexp) bool {
	number := 0
	for content := range bytes.Lines(text) {
		if number++; number >= line-3 && number <= line+1 && cause.Match(content) {
			return true
		}
	}
	return false
}

func tooDeep(name string, line int) error {
	return problemAt(name, line, "is nested more than %d levels deep: flatten it", MaxDepth)
}
