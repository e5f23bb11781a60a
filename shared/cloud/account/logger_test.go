package account_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/cloud/account"
)

func TestTheSDKsDebugLinesNeedTheDebugLevel(t *testing.T) {
	// An object without a checksum is what makes the SDK log.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "content") }))
	defer server.Close()
	dir := t.TempDir()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "eu-central-1", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": filepath.Join(dir, "none"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "none"), "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = stderr

	own, err := account.Own(t.Context(), 0, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	client := s3.NewFromConfig(own, func(o *s3.Options) { o.UsePathStyle = true })
	for level, want := range map[zerolog.Level]bool{zerolog.InfoLevel: false, zerolog.DebugLevel: true} {
		var log strings.Builder
		object, err := client.GetObject(zerolog.New(&log).Level(level).WithContext(t.Context()), &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")})
		if err != nil {
			t.Fatal(err)
		}
		object.Body.Close()
		if strings.Contains(log.String(), "no supported checksum") != want {
			t.Errorf("at the level %s, the log is %q", level, &log)
		}
	}
	if stray, _ := os.ReadFile(stderr.Name()); len(stray) > 0 {
		t.Errorf("the SDK wrote past the logger: %s", stray)
	}
}
