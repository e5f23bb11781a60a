package chart

import (
	"bytes"
	"io"
	"log"
)

// Helm warns through the standard logger when a value and its default differ in type, and quotes the value, which may be a secret.
func init() { log.SetOutput(withoutValues{log.Writer()}) }

type withoutValues struct{ io.Writer }

func (w withoutValues) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("warning: cannot overwrite table")) || bytes.Contains(line, []byte("warning: destination for")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
