package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-dev/slipway/sandbox/cloud"
)

// readStorage adds the deployment's table and bucket, and a state folder.
func (s *site) readStorage(folder string, places map[string]string) {
	ctx, home := s.t.Context(), s.Cloud.Config(cloud.Account)
	for pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(home), &dynamodb.ScanInput{TableName: &s.Deployment.Table}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		s.must(err)
		for _, item := range page.Items {
			for _, value := range item {
				places["the table"] += fmt.Sprintf("%s\n", value)
			}
		}
	}
	s.contains(places["the table"], s.record.ID)
	storage := s3.NewFromConfig(home)
	for pages := s3.NewListObjectsV2Paginator(storage, &s3.ListObjectsV2Input{Bucket: &s.Deployment.Bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		s.must(err)
		for _, listed := range page.Contents {
			object, err := storage.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.Deployment.Bucket, Key: listed.Key})
			s.must(err)
			places[*listed.Key] = s.readAll(object.Body)
		}
	}
	s.must(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		s.must(err)
		places[path] = s.readAll(file)
		return nil
	}))
}

// readAll sees through gzip.
func (s *site) readAll(from io.ReadCloser) string {
	defer from.Close()
	content, err := io.ReadAll(from)
	s.must(err)
	if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
		return s.readAll(unpacked)
	}
	return string(content)
}
