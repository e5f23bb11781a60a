package chart

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// LiveRelease is one revision of a release, as Helm 3 or 4 has stored it in the cluster.
type LiveRelease struct {
	Name, Namespace string
	Revision        int
	// Status is such as deployed, failed, superseded or pending-upgrade.
	Status                  string
	ChartName, ChartVersion string
	// Values are those that the user gave.
	Values   map[string]any
	Manifest string
	// Objects are those of Manifest.
	Objects []source.Object
	Hooks   []Hook
}

// DecodeRelease reads data.release of a Secret named sh.helm.release.v1.NAME.vN, as a client has decoded it.
func DecodeRelease(payload []byte) (LiveRelease, error) {
	var stored struct {
		Name, Namespace, Manifest string
		Version                   int
		Info                      struct{ Status string }
		Chart                     struct {
			Metadata struct{ Name, Version string }
		}
		Config map[string]any
		Hooks  []struct{ Path, Manifest string }
	}
	text, err := unpackRelease(payload)
	if err != nil {
		return LiveRelease{}, fault.Invalid("InvalidFile", "Helm's record of the release cannot be read: %v", err)
	}
	if json.Unmarshal(text, &stored) != nil || stored.Name == "" {
		return LiveRelease{}, fault.Invalid("InvalidFile", "Helm's record of the release cannot be read: it does not hold a release")
	}
	live := LiveRelease{
		Name: stored.Name, Namespace: stored.Namespace, Revision: stored.Version, Status: stored.Info.Status,
		ChartName: stored.Chart.Metadata.Name, ChartVersion: stored.Chart.Metadata.Version, Values: stored.Config, Manifest: stored.Manifest,
	}
	all := bytes.NewBufferString(stored.Manifest)
	for _, hook := range stored.Hooks {
		all.WriteString("\n---\n" + hook.Manifest)
	}
	documents, err := readDocuments(fmt.Sprintf("sh.helm.release.v1.%s.v%d", live.Name, live.Revision), all.Bytes(), sameLine)
	if err != nil {
		return LiveRelease{}, err
	}
	out := arrange(nil, documents)
	live.Objects, live.Hooks = out.Objects, out.Hooks
	return live, nil
}

func unpackRelease(payload []byte) ([]byte, error) {
	text, err := base64.StdEncoding.AppendDecode(nil, payload)
	if err != nil || !bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		return text, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if text, err = io.ReadAll(io.LimitReader(unzipped, maxUnpackedSize+1)); len(text) > maxUnpackedSize {
		return nil, fmt.Errorf("it takes more than %d MiB", maxUnpackedSize>>20)
	}
	return text, err
}
