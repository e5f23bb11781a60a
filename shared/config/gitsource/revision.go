package gitsource

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

var (
	shortSHA = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)
	ancestry = regexp.MustCompile(`^([^~^]+)((?:[~^][0-9]{0,6})+)$`)
	step     = regexp.MustCompile(`[~^][0-9]*`)
)

// Fingerprint changes whenever the commit that revision names may have changed, and costs no fetch.
// Earlier is the SHA that the revision named before, if that is known.
func (r *Repository) Fingerprint(revision, earlier string) string {
	if commit, ok := r.advertised(revision); ok {
		return commit.String()
	}
	if shortSHA.MatchString(revision) && strings.HasPrefix(earlier, strings.ToLower(revision)) {
		return earlier
	}
	all := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(r.refs.References)) {
		fmt.Fprintln(all, name, r.refs.References[name])
	}
	return fmt.Sprintf("refs-%x", all.Sum(nil))
}

// advertised resolves what needs no history. Names are tried in git's order, so a tag beats a branch.
func (r *Repository) advertised(revision string) (plumbing.Hash, bool) {
	if plumbing.IsHash(revision) {
		hash := plumbing.NewHash(revision)
		for name, commit := range r.refs.Peeled {
			if r.refs.References[name] == hash {
				return commit, true
			}
		}
		return hash, true
	}
	if revision == "HEAD" && r.refs.Head != nil {
		return *r.refs.Head, true
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if hash, ok := r.refs.References[prefix+revision]; ok {
			return cmp.Or(r.refs.Peeled[prefix+revision], hash), true
		}
	}
	return plumbing.ZeroHash, false
}

func (r *Repository) resolve(ctx context.Context, revision string) (plumbing.Hash, error) {
	revision = strings.TrimSuffix(strings.TrimSuffix(revision, "^{}"), "^{commit}")
	if commit, ok := r.advertised(revision); ok {
		return commit, nil
	}
	if parts := ancestry.FindStringSubmatch(revision); parts != nil {
		start, err := r.resolve(ctx, parts[1])
		if err != nil {
			return start, err
		}
		return r.ancestor(ctx, start, step.FindAllString(parts[2], -1))
	}
	if shortSHA.MatchString(revision) {
		return r.expand(ctx, strings.ToLower(revision))
	}
	return plumbing.ZeroHash, r.unknown(revision)
}

func (r *Repository) unknown(revision string) error {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.refs.References)) {
		if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
			names = append(names, ref.Short())
		}
	}
	remedy := "push it, or correct the record's channel"
	if nearest, ok := suggest.Nearest(revision, names); ok {
		remedy = fmt.Sprintf("did you mean %q?", nearest)
	}
	return fault.Invalid(UnknownRevision, "there is no such branch, tag or commit: %s", remedy)
}

// expand needs every commit, as only that shows whether a prefix is ambiguous.
func (r *Repository) expand(ctx context.Context, prefix string) (plumbing.Hash, error) {
	history, err := r.fetchHistory(ctx, true)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	start, _ := hex.DecodeString(prefix[:4]) // The caller has matched shortSHA.
	candidates, err := history.HashesWithPrefix(start)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	commits := slices.DeleteFunc(candidates, func(hash plumbing.Hash) bool {
		if !strings.HasPrefix(hash.String(), prefix) {
			return true
		}
		_, err := object.GetCommit(history, hash)
		return err != nil
	})
	switch len(commits) {
	case 0:
		return plumbing.ZeroHash, r.unknown(prefix)
	case 1:
		return commits[0], nil
	}
	return plumbing.ZeroHash, fault.Invalid(badSource, "%d commits start with %s: give more digits", len(commits), prefix)
}

func (r *Repository) ancestor(ctx context.Context, hash plumbing.Hash, steps []string) (plumbing.Hash, error) {
	history, err := r.fetchHistory(ctx, true)
	if err != nil {
		return hash, err
	}
	for _, text := range steps {
		count, _ := strconv.Atoi(cmp.Or(text[1:], "1")) // The pattern admits only a few digits.
		parent, generations := 1, count
		if text[0] == '^' {
			parent, generations = count, min(count, 1)
		}
		for range generations {
			commit, err := object.GetCommit(history, hash)
			if err != nil || parent > commit.NumParents() {
				return hash, fault.Invalid(UnknownRevision, "commit %.12s has no such ancestor", hash)
			}
			hash = commit.ParentHashes[parent-1]
		}
	}
	return hash, nil
}
