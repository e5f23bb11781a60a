package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

const maxManifest = 4 << 20

// chartLayers are the media types of a chart's archive: today's, and that before Helm 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// ociChart is a chart in an OCI registry. Its digest is its manifest's, which `helm pull` prints.
type ociChart struct{ chart }

// tag spells a version as Helm does, since a tag cannot hold a plus.
func (c ociChart) tag() string { return strings.ReplaceAll(c.Version, "+", "_") }

func (c ociChart) current(ctx context.Context, _ string) (digest string, err error) {
	err = c.with(ctx, func(repository *oras.Repository) error {
		manifest, err := repository.Resolve(ctx, c.tag())
		digest = manifest.Digest.String()
		return err
	})
	return digest, err
}

func (c ociChart) download(ctx context.Context) (*channel.Copy, error) {
	digest, archive, err := c.pull(ctx)
	if err != nil {
		return nil, err
	}
	return c.copyOf(digest, archive)
}

func (c ociChart) pull(ctx context.Context) (digest string, archive []byte, err error) {
	err = c.with(ctx, func(repository *oras.Repository) error {
		described, body, err := repository.FetchReference(ctx, cmp.Or(c.Digest, c.tag()))
		if err != nil {
			return err
		}
		text, err := readVerified(body, described, maxManifest)
		if err != nil {
			return err
		}
		var manifest ocispec.Manifest
		_ = json.Unmarshal(text, &manifest) // Then it has no layers.
		i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(chartLayers, layer.MediaType) })
		if i < 0 {
			return fault.Invalid(badRemote, "it is not a Helm chart: check that the name is not that of an image")
		}
		if body, err = repository.Fetch(ctx, manifest.Layers[i]); err != nil {
			return err
		}
		digest = described.Digest.String()
		archive, err = readVerified(body, manifest.Layers[i], channel.MaxAddonFileSize)
		return err
	})
	return digest, archive, err
}

func readVerified(body io.ReadCloser, described ocispec.Descriptor, limit int64) ([]byte, error) {
	defer body.Close()
	if described.Size > limit {
		return nil, fault.Invalid(badRemote, "the download is larger than %d MiB, which is the most for one file", limit>>20)
	}
	read, err := content.ReadAll(body, described)
	if errors.Is(err, content.ErrMismatchedDigest) || errors.Is(err, content.ErrTrailingData) {
		return nil, fault.Invalid(badRemote, "the download does not have the digest %s, which the registry gives for it: find out why before you use it", described.Digest)
	}
	return read, err
}

// with calls the registry with the login at hand. For ECR, where a saved one has often expired, a new token follows.
func (c ociChart) with(ctx context.Context, call func(*oras.Repository) error) error {
	host := c.Repository.Host
	saved, loginErr := c.fetcher.logins().Registry(ctx, host)
	region, isECR := ecrRegion(host)
	if isECR = isECR && c.fetcher.AWS != nil; !isECR || saved != auth.EmptyCredential {
		err := c.as(saved, call)
		if err == nil || fault.ReasonOf(err) != inaccessible {
			return err
		} else if !isECR {
			return errors.Join(err, loginErr) // A public chart needs no login, so only now does it matter.
		}
	}
	token, err := c.fetcher.ecrToken(ctx, region)
	if err != nil {
		return err
	}
	return c.as(token, call)
}

func (c ociChart) as(credential auth.Credential, call func(*oras.Repository) error) error {
	repository, err := oras.NewRepository(c.Repository.Host + path.Join("/", c.Repository.Path, c.Name))
	if err != nil {
		return fault.Invalid(remote.BadReference, "%w: the path and the name of a chart in a registry are in lower case", err)
	}
	carrier := c.fetcher.transport(&url.URL{Scheme: "https", Host: c.Repository.Host})
	carrier.tokenService = true
	repository.Client = &auth.Client{
		Client: &http.Client{Transport: carrier}, Header: http.Header{"User-Agent": {userAgent}},
		Cache: auth.NewCache(), Credential: auth.StaticCredential(c.Repository.Host, credential),
	}
	err = call(repository)
	if errors.Is(err, http.ErrSchemeMismatch) && remote.IsLoopback(c.Repository.Hostname()) {
		repository.PlainHTTP = true
		err = call(repository)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errdef.ErrNotFound):
		return fault.Invalid(badRemote, "the registry has no such chart or version: check both")
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return denied("%s asks for credentials", c.Repository.Host)
	}
	return explain(err, secret.Login{Username: credential.Username, Password: cmp.Or(credential.Password, credential.RefreshToken, credential.AccessToken)})
}
