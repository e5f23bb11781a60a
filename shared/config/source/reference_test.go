package source_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	yaml2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// CLM decodes each manifest with yaml.v2 and encodes it again for kubectl. Any difference from that could restart pods.
func TestReferenceManifestsReadAsCLMReadsThem(t *testing.T) {
	root := os.Getenv("SLIPWAY_REFERENCE")
	if root == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the reference channel's folder")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	files, err := filepath.Glob(filepath.Join(root, "rendered/manifests/*/*.yaml"))
	must(err)
	compared := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(err)
		objects, err := source.Parse("", file, text)
		must(err)
		for decoder := yaml2.NewDecoder(bytes.NewReader(text)); ; {
			var document map[any]any
			if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
				break
			}
			if must(err); document == nil {
				continue
			}
			delete(document["metadata"].(map[any]any), "creationTimestamp")
			encoded, err := yaml2.Marshal(document)
			must(err)
			want, err := yaml.YAMLToJSON(encoded)
			must(err)
			if !bytes.Equal(objects[0].JSON, want) {
				t.Errorf("%s reads differently", objects[0].Position)
			}
			objects, compared = objects[1:], compared+1
		}
	}
	if compared != 373 {
		t.Errorf("compared %d objects, want 373", compared)
	}
}
