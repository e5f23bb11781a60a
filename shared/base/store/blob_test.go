package store_test

// The blob stores are tested here, so that they share the tables' moto.

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/blob/bucket"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestEveryBlobStoreKeepsTheContract(t *testing.T) {
	account, config := newAccount(t)
	client, name, dir := s3.NewFromConfig(config), "blobs-"+account, t.TempDir()
	if _, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name,
		CreateBucketConfiguration: &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(config.Region)}}); err != nil {
		t.Fatal(err)
	}
	for kind, test := range map[string]struct {
		blob.Store
		damage func(path string) error
	}{
		"memory": {Store: &blob.Memory{}},
		"folder": {blob.Folder(dir), func(path string) error { return os.WriteFile(filepath.Join(dir, path), []byte("other"), 0o600) }},
		"S3": {bucket.New(config, name), func(path string) error {
			_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &name, Key: &path, Body: strings.NewReader("other")})
			return err
		}},
	} {
		t.Run(kind, func(t *testing.T) {
			content := []byte("\x00content\xff")
			digest := blob.Digest(content)
			for range 2 {
				if got, err := test.Put(t.Context(), "pins", content); got != digest || err != nil {
					t.Fatalf("Put gave %s, %v", got, err)
				}
			}
			if got, err := test.Get(t.Context(), "pins", digest); string(got) != string(content) || err != nil {
				t.Errorf("Get gave %q, %v", got, err)
			}
			for _, missing := range []string{digest, "", "../pins/" + digest} {
				if _, err := test.Get(t.Context(), "snapshots", missing); !errors.Is(err, blob.ErrNotFound) {
					t.Errorf("%q of another kind gave %v", missing, err)
				}
			}
			if test.damage == nil {
				return
			}
			if err := test.damage("pins/" + digest); err != nil {
				t.Fatal(err)
			}
			if _, err := test.Get(t.Context(), "pins", digest); fault.ReasonOf(err) != "DamagedContent" {
				t.Errorf("damaged content gave %v", err)
			}
		})
	}
}
