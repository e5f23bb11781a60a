package channel

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	archiveFormat = 1
	indexName     = "snapshot.json"
)

type index struct {
	Format  int      `json:"format"`
	Sources []Source `json:"sources"`
}

// Encode packs the snapshot as a tar.gz: an index, then each source's files in a folder
// named after its position. Equal snapshots give equal bytes.
func (s *Snapshot) Encode() ([]byte, error) {
	head, err := json.Marshal(index{Format: archiveFormat, Sources: s.Sources})
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	add := func(name, text string) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
			return fmt.Errorf("packing %s: %w", name, err)
		}
		_, err := io.WriteString(archive, text)
		return err
	}
	if err := add(indexName, string(head)); err != nil {
		return nil, err
	}
	for i, source := range s.Sources {
		for _, name := range slices.Sorted(maps.Keys(source.Files)) {
			if err := add(strconv.Itoa(i)+"/"+name, source.Files[name]); err != nil {
				return nil, err
			}
		}
	}
	err = errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

// Decode unpacks what Encode made, within the limits on a channel.
func Decode(packed []byte) (*Snapshot, error) {
	snapshot, err := unpack(packed)
	if err != nil {
		return nil, fault.Invalid(badChannel, "reading the channel snapshot: %w", err)
	}
	return snapshot, nil
}

func unpack(packed []byte) (*Snapshot, error) {
	compressed, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(io.LimitReader(compressed, 2*MaxTotalSize))
	var used budget
	next := func() (name string, text []byte, err error) {
		header, err := archive.Next()
		if err != nil {
			return "", nil, err
		}
		if err := used.add(header.Name, header.Size); err != nil {
			return "", nil, err
		}
		text, err = io.ReadAll(archive)
		return header.Name, text, err
	}

	name, text, err := next()
	if err != nil {
		return nil, err
	}
	sources, err := readIndex(name, text)
	if err != nil {
		return nil, err
	}
	used = budget{}
	for {
		name, text, err := next()
		if errors.Is(err, io.EOF) {
			// The checksum follows the archive. Without it, a cut upload could pass for a smaller channel.
			_, err := io.Copy(io.Discard, io.LimitReader(compressed, 1<<20))
			return &Snapshot{Sources: sources}, err
		}
		if err != nil {
			return nil, err
		}
		position, file, _ := strings.Cut(name, "/")
		i, err := strconv.Atoi(position)
		if err != nil || i < 0 || i >= len(sources) || !fs.ValidPath(file) {
			return nil, fmt.Errorf("%q is no file of a source", name)
		}
		sources[i].Files[file] = string(text)
	}
}

func readIndex(name string, text []byte) ([]Source, error) {
	var head index
	if name != indexName || json.Unmarshal(text, &head) != nil || len(head.Sources) == 0 {
		return nil, errors.New("it has no index: make it with `slipway channel push`")
	}
	if head.Format > archiveFormat {
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d: upgrade Slipway", head.Format, archiveFormat)
	}
	for i := range head.Sources {
		head.Sources[i].Files = map[string]string{}
	}
	return head.Sources, nil
}
