package asset

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/config/render"
)

// keyMetadata records the KMS key of an archive. The archive's name depends only on the plaintext,
// so a cluster that is made again would otherwise get files that only its deleted key could open.
const keyMetadata = "slipway-kms-key"

// HasFiles reports whether the bundle's archive is in place. It writes nothing.
func (b *Bucket) HasFiles(ctx context.Context, files *render.Bundle) (bool, error) {
	head, err := b.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &files.Key, ExpectedBucketOwner: &b.account})
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("looking for %s: %w", files.URL(), err)
	}
	return !files.NeedsKey() || head.Metadata[keyMetadata] == files.KMSKey, nil
}

// EnsureFiles uploads the bundle's archive unless it is in place.
func (b *Bucket) EnsureFiles(ctx context.Context, files *render.Bundle) error {
	// Pools of one profile mostly share their archive.
	_, err, _ := b.uploads.Do(files.Key, func() (any, error) { return nil, b.upload(ctx, files) })
	return err
}

func (b *Bucket) upload(ctx context.Context, files *render.Bundle) error {
	if has, err := b.HasFiles(ctx, files); has || err != nil {
		return err
	}
	archive, err := b.pack(ctx, files)
	if err != nil {
		return fmt.Errorf("%s: %w", files.Name, err)
	}
	zerolog.Ctx(ctx).Info().Str("object", files.URL()).Msg("uploading remote files")
	_, err = b.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &files.Key, Body: bytes.NewReader(archive), ExpectedBucketOwner: &b.account,
		Metadata: map[string]string{keyMetadata: files.KMSKey},
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", files.URL(), err)
	}
	return nil
}

func (b *Bucket) pack(ctx context.Context, files *render.Bundle) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, file := range files.Entries {
		if file.Encrypted {
			out, err := b.kms.Encrypt(ctx, &kms.EncryptInput{KeyId: &files.KMSKey, Plaintext: file.Data})
			if err != nil {
				return nil, fmt.Errorf("encrypting %s with key %s: %w", file.Path, files.KMSKey, err)
			}
			file.Path, file.Data = file.Path+".enc", out.CiphertextBlob
		}
		err := archive.WriteHeader(&tar.Header{Name: file.Path, Mode: file.Permissions, Size: int64(len(file.Data))})
		if err == nil {
			_, err = archive.Write(file.Data)
		}
		if err != nil {
			return nil, fmt.Errorf("packing %s: %w", file.Path, err)
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return nil, fmt.Errorf("packing: %w", err)
	}
	return packed.Bytes(), nil
}
