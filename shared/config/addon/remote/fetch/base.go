package fetch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

var (
	wellFormed = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	// scpAddress matches the start of user@host:path, for which Kustomize also takes user@host/path.
	scpAddress = regexp.MustCompile(`^([A-Za-z][\w-]*@[\w.-]+)[:/]`)
	// repositoryEnds match what marks the end of a repository's path, where a URL has such a mark.
	repositoryEnds = []*regexp.Regexp{regexp.MustCompile(`^(.*?_git/[^/]*)(.*)$`), regexp.MustCompile(`^(.*?)//(.*)$`), regexp.MustCompile(`^(.*?\.git)(/.*)?$`)}
)

// base reads a reference as Kustomize does, which takes a URL for a file if it can, and else for a folder in git.
func (f *Fetcher) base(ref string) (origin, error) {
	if err := remote.CheckBase(ref); err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(ref, "git::")
	scp := scpAddress.FindStringSubmatch(text)
	if scp != nil {
		text = "ssh://" + scp[1] + "/" + text[len(scp[0]):]
	} else if lower := strings.ToLower(text); strings.HasPrefix(lower, "github.com/") || strings.HasPrefix(lower, "github.com:") {
		text = "https://github.com/" + text[len("github.com/"):]
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "ssh" && !remote.Secure(address) {
		return nil, fault.Invalid(remote.BadReference, "the remote base %.200q must be reached over HTTPS or SSH", ref)
	}
	repository, folder, marked := splitRepository(strings.TrimPrefix(address.Path, "/"))
	git := gitBase{
		fetcher: f, ref: ref, address: &url.URL{Scheme: address.Scheme, User: address.User, Host: address.Host, Path: "/" + repository},
		folder: path.Clean("./" + folder), revision: cmp.Or(address.Query().Get("ref"), address.Query().Get("version"), "HEAD"),
	}
	if git.url = git.address.String(); scp != nil {
		git.url = scp[1] + ":" + repository
	}
	file := fileBase{fetcher: f, ref: ref, address: address}
	switch {
	case marked || address.Scheme == "ssh" || text != ref:
		return git, nil
	case slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(address.Path)) || file.pinned():
		return file, nil
	}
	return fileOrGit{git, file}, nil
}

// splitRepository takes a path without a mark for OWNER/REPOSITORY/FOLDER.
func splitRepository(full string) (repository, folder string, marked bool) {
	for _, end := range repositoryEnds {
		if parts := end.FindStringSubmatch(full); parts != nil {
			return parts[1], parts[2], true
		}
	}
	segments := strings.Split(full, "/")
	cut := min(2, len(segments))
	return path.Join(segments[:cut]...), path.Join(segments[cut:]...), false
}

// fileBase is one file on a web server. The URL may end in #sha256:DIGEST.
type fileBase struct {
	fetcher *Fetcher
	ref     string
	address *url.URL
}

func (b fileBase) String() string { return b.ref }

func (b fileBase) pinned() bool { return strings.HasPrefix(b.address.Fragment, "sha256:") }

func (fileBase) pin(digest string) string { return "end the URL with #" + digest }

func (b fileBase) current(ctx context.Context, _ string) (string, error) {
	content, err := b.fetcher.read(ctx, b.address, b.address)
	return digestOf(content), err
}

func (b fileBase) download(ctx context.Context) (*channel.Copy, error) {
	content, err := b.fetcher.read(ctx, b.address, b.address)
	if err == nil && b.pinned() {
		err = verify(content, b.address.Fragment, "the URL")
	}
	if err != nil {
		return nil, err
	}
	if isPage := strings.HasPrefix(http.DetectContentType(content), "text/html"); isPage && path.Ext(b.address.Path) != ".html" {
		return nil, fault.Invalid(badRemote, "it is a web page: name the raw file, and check whether its host needs credentials")
	}
	name := path.Base(b.address.Path)
	if path.Ext(name) == "" || strings.Trim(name, ".") == "" {
		name = "resources.yaml"
	}
	return copyOf(name, digestOf(content), content)
}

// fileOrGit is a URL whose form does not tell.
type fileOrGit struct {
	gitBase
	file fileBase
}

func (b fileOrGit) of(digest string) origin {
	if wellFormed.MatchString(digest) {
		return b.file
	}
	return b.gitBase
}

func (b fileOrGit) pin(digest string) string { return b.of(digest).pin(digest) }

func (b fileOrGit) current(ctx context.Context, earlier string) (string, error) {
	return b.of(earlier).current(ctx, earlier)
}

func (b fileOrGit) download(ctx context.Context) (*channel.Copy, error) {
	copied, asFile := b.file.download(ctx)
	if asFile == nil {
		return copied, nil
	}
	copied, err := b.gitBase.download(ctx)
	if err != nil {
		return nil, fmt.Errorf("as a file: %s; as a folder in git: %w", asFile.Error(), err)
	}
	return copied, nil
}
