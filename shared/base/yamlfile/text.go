package yamlfile

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"golang.org/x/text/transform"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Read returns a file's content. It reads no more than it takes to know that the file is too large.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalid("UnreadableFile", "%w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fault.Invalid("UnreadableFile", "%w", err)
	}
	if len(content) > MaxSize {
		return nil, tooLarge(path)
	}
	return content, nil
}

// Text returns content as UTF-8. A byte order mark selects UTF-16, and is dropped.
func Text(name string, content []byte) ([]byte, error) {
	if len(content) > MaxSize {
		return nil, tooLarge(name)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	// The decoder puts U+FFFD in place of what it cannot read.
	if at := bytes.Index(text, unreadable); err != nil || at >= 0 && !bytes.Contains(content, unreadable) {
		return nil, problemAt(name, lineAt(text, at), "is damaged UTF-16: save it as UTF-8")
	}
	return text, checkUTF8(name, text)
}

var unreadable = []byte(string(utf8.RuneError))

// checkUTF8 refuses text with a zero byte or one that is not UTF-8, and names the line.
func checkUTF8(name string, text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return problemAt(name, number, "is not UTF-8 text: save it as UTF-8")
		}
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(offset, 0)], []byte{'\n'})
}

func tooLarge(name string) error {
	return problemAt(name, 0, "is larger than %d MiB: split it", MaxSize>>20)
}
