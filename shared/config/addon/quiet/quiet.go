// Package quiet, once imported, drops what Helm's and Kustomize's libraries write to the standard logger.
// They would repeat it at every render, and some of it quotes a value, which may be a secret.
package quiet

import (
	"io"
	"log"
	"runtime"
	"strings"
)

func init() { log.SetOutput(filter{log.Writer()}) }

type filter struct{ io.Writer }

func (f filter) Write(line []byte) (int, error) {
	var callers [16]uintptr
	const skipped = 2 // Callers and Write.
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers[:])]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/") || strings.HasPrefix(frame.Function, "sigs.k8s.io/kustomize/") {
			return len(line), nil
		}
	}
	return f.Writer.Write(line)
}
