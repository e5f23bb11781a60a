package fetch

import (
	"bytes"
	"fmt"
	"path"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

// chart is what the two kinds of repository have in common.
type chart struct {
	remote.ChartRef
	fetcher *Fetcher
}

func (f *Fetcher) chart(spec addon.Chart) (origin, error) {
	ref, err := remote.ParseChart(spec)
	switch {
	case err != nil:
		return nil, err
	case ref.Repository.Scheme == "oci":
		return ociChart{chart{ref, f}}, nil
	}
	return indexedChart{chart{ref, f}}, nil
}

func (c chart) pinned() bool { return c.Digest != "" }

func (c chart) pin(digest string) string {
	return fmt.Sprintf("write the version as %s@%s", c.Version, digest)
}

// copyOf refuses a sign-in page, which would else be kept for good.
func (c chart) copyOf(digest string, archive []byte) (*channel.Copy, error) {
	if !bytes.HasPrefix(archive, []byte("\x1f\x8b")) {
		return nil, fault.Invalid(badRemote, "the download is not a chart's archive: check the repository, and whether it needs credentials")
	}
	return copyOf(path.Base(c.Name)+".tgz", digest, archive)
}
