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

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	// A snapshot is written in the earliest format that can hold it, so an upgrade changes no digest.
	plainFormat  = 1
	addonsFormat = 2
	indexName    = "snapshot.json"
)

type index struct {
	Format  int              `json:"format"`
	Sources []Source         `json:"sources"`
	Copies  map[string]*Copy `json:"copies,omitempty"`
}

// Encode packs the snapshot as a tar.gz: an index, then each source's templates in a folder
// named after its position. Equal snapshots give equal bytes.
func (s *Snapshot) Encode() ([]byte, error) {
	if err := s.CheckSize(); err != nil {
		return nil, err
	}
	format := plainFormat
	if len(s.contents()) > 0 {
		format = addonsFormat
	}
	head, err := json.Marshal(index{Format: format, Sources: s.Sources, Copies: s.Copies})
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	if err := addFile(archive, indexName, head); err != nil {
		return nil, err
	}
	for i, source := range s.Sources {
		for _, name := range slices.Sorted(maps.Keys(source.Files)) {
			if err := addFile(archive, strconv.Itoa(i)+"/"+name, []byte(source.Files[name])); err != nil {
				return nil, err
			}
		}
	}
	err = errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func addFile(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
		return fmt.Errorf("packing %s: %w", name, err)
	}
	_, err := archive.Write(data)
	return err
}

// Decode unpacks what Encode made, within the limits on a channel. The parts that it names are in blobs, and are not fetched yet.
func Decode(packed []byte, blobs blob.Store) (*Snapshot, error) {
	snapshot, err := unpack(packed)
	if err != nil {
		return nil, fault.Invalid(badChannel, "reading the channel snapshot: %w", err)
	}
	for _, content := range snapshot.contents() {
		content.In(blobs)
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
	snapshot, err := readIndex(name, text)
	if err != nil {
		return nil, err
	}
	sources := snapshot.Sources
	used = budget{}
	for {
		name, text, err := next()
		if errors.Is(err, io.EOF) {
			// The checksum follows the archive. Without it, a cut upload could pass for a smaller channel.
			_, err := io.Copy(io.Discard, io.LimitReader(compressed, 1<<20))
			return snapshot, err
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

func readIndex(name string, text []byte) (*Snapshot, error) {
	var head index
	if name != indexName || json.Unmarshal(text, &head) != nil || len(head.Sources) == 0 {
		return nil, errors.New("it has no index: make it with `slipway channel push`")
	}
	if head.Format > addonsFormat {
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d: upgrade Slipway", head.Format, addonsFormat)
	}
	for i := range head.Sources {
		head.Sources[i].Files = map[string]string{}
	}
	if slices.Contains(slices.Collect(maps.Values(head.Copies)), nil) {
		return nil, errors.New("its index is not well-formed")
	}
	snapshot := &Snapshot{Sources: head.Sources, Copies: head.Copies}
	return snapshot, snapshot.CheckSize()
}
