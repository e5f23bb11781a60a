package render

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

const (
	// EtcdKeyAlias names the KMS key of etcd's remote files.
	EtcdKeyAlias = "alias/etcd-cluster"

	masterKeyOutput = "MasterFilesEncryptionKey"
	workerKeyOutput = "WorkerFilesEncryptionKey"

	// maxEncryptedSize is the most that KMS Encrypt takes.
	maxEncryptedSize = 4096
	etcdPurpose      = "--manage-etcd-stack needs it in the first source"
)

// Bundle is a rendered files.yaml: the files that a node fetches from S3 when it boots.
type Bundle struct {
	File
	Entries []RemoteFile
	// Key depends only on the rendered text, so it is stable although ciphertext is not.
	Bucket, Key string
	// KMSKey encrypts the entries that ask for it. It may be empty if none does.
	KMSKey string
}

// RemoteFile is one entry of a Bundle.
type RemoteFile struct {
	Path        string
	Data        []byte
	Permissions int64
	Encrypted   bool
}

// URL is what templates get as .Values.S3GeneratedFilesPath.
func (b *Bundle) URL() string { return "s3://" + b.Bucket + "/" + b.Key }

// NeedsKey reports whether any entry is to be encrypted.
func (b *Bundle) NeedsKey() bool {
	return slices.ContainsFunc(b.Entries, func(entry RemoteFile) bool { return entry.Encrypted })
}

func (p *pass) renderEtcdFiles() *Bundle {
	var file File
	if !p.refuseSenzaEtcd() {
		file, _ = p.require(location{path: etcdFilesFile}, p.etcdScope(nil), etcdPurpose)
	}
	bundle := p.bundle(file, "etcd")
	bundle.KMSKey = EtcdKeyAlias
	if cause, missing := p.discovered.Missing[ValueEtcdKey]; missing && bundle.NeedsKey() {
		p.fail(file.problem(0, "has encrypted files, and %s", cause))
	}
	return bundle
}

// bundle has a name even if file did not render, so that the files which need one can be checked.
func (p *pass) bundle(file File, role string) *Bundle {
	bundle := &Bundle{File: file, Bucket: p.in.Bucket}
	bundle.Key = fmt.Sprintf("%s/%s/%x.userdata", p.resolved.LocalID, role, sha512.Sum512([]byte(file.Text)))
	var content struct {
		Files []struct {
			Path        string `json:"path"`
			Data        string `json:"data"`
			Permissions int64  `json:"permissions"`
			Encrypted   bool   `json:"encrypted"`
		} `json:"files"`
	}
	root := p.decode(file, &content)
	if root == nil {
		return bundle
	}
	for i, entry := range content.Files {
		fail := func(key, format string, args ...any) {
			p.fail(file.problem(yamlfile.Line(root, "files", i, key), format, args...))
		}
		data, err := base64.StdEncoding.DecodeString(entry.Data)
		switch {
		case entry.Path == "" || strings.HasSuffix(entry.Path, "/") || strings.Contains(entry.Path, "\x00"):
			fail("path", "path must name a file")
		case entry.Permissions < 0 || entry.Permissions > 0o7777:
			fail("permissions", "permissions must be a file mode such as 0400")
		case err != nil && p.toleratesCiphertext(entry.Data):
		case err != nil:
			fail("data", "data must be base64: pass the text through the function base64")
		case entry.Encrypted && len(data) > maxEncryptedSize && !p.toleratesCiphertext(string(data)):
			fail("data", "an encrypted file has %d bytes, and KMS takes %d: split it, or encrypt only its secret part", len(data), maxEncryptedSize)
		case entry.Encrypted && len(data) == 0:
			fail("data", "an encrypted file is empty, which KMS refuses: give it data or leave it out")
		}
		bundle.Entries = append(bundle.Entries, RemoteFile{entry.Path, data, entry.Permissions, entry.Encrypted})
	}
	return bundle
}
