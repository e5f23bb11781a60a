package addon

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// longestName leaves room for the prefix of a set's name. Helm has the same limit for a release.
const longestName = 53

var nameForm = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)

// Fault is something to correct, at a key of addon.yaml.
type Fault struct {
	Keys    []any
	Message string
}

// New returns the defaults for the add-on in the folder of that name.
func New(name string) Spec { return Spec{Namespace: "default", Release: name, Enabled: true} }

// Check finds what is wrong with one add-on by itself.
func (s Spec) Check(name string) (faults []Fault) {
	fail := func(keys, format string, args ...any) {
		fault := Fault{Message: fmt.Sprintf(format, args...)}
		for key := range strings.FieldsSeq(keys) {
			fault.Keys = append(fault.Keys, key)
		}
		faults = append(faults, fault)
	}
	const form = "at most %d lower-case letters, digits and hyphens"
	if !nameForm.MatchString(name) || len(name) > longestName {
		fail("", "the folder's name must be "+form, longestName)
	} else if !nameForm.MatchString(strings.ReplaceAll(s.Release, ".", "-")) || len(s.Release) > longestName {
		fail("release", "release must be "+form, longestName)
	}
	if !nameForm.MatchString(s.Namespace) || len(s.Namespace) > 63 {
		fail("namespace", "namespace must be "+form, 63)
	}
	sources := 0
	folder := func(key, relative string) {
		if relative == "" {
			fail(key, "%s needs a path", key)
		} else if path.IsAbs(relative) || !fs.ValidPath(Path(name, relative)) {
			fail(key+" path", "the path leads out of cluster/addons/: move the files there, and write it from the add-on's folder")
		}
	}
	if chart := s.Chart; chart != nil {
		switch sources++; {
		case chart.Repository == "" && chart.Name == "" && chart.Version == "":
			folder("chart", chart.Path)
		case chart.Path != "" || chart.Repository == "" || chart.Name == "" || chart.Version == "":
			fail("chart", "chart needs either a path, or all of repository, name and version")
		}
	}
	if s.Kustomize != nil {
		sources++
		folder("kustomize", s.Kustomize.Path)
	}
	if s.Files != nil {
		sources++
		folder("files", s.Files.Path)
	}
	if s.EKS != nil {
		if sources++; s.EKS.Name == "" {
			fail("eks", "eks needs the name of the add-on, such as vpc-cni")
		}
		for _, identity := range s.EKS.PodIdentity {
			if identity.ServiceAccount == "" || !strings.HasPrefix(identity.RoleARN, "arn:") {
				fail("eks pod_identity", "each entry of pod_identity needs a service_account, and a role_arn that starts with arn:")
			}
		}
	}
	if sources != 1 {
		fail("", "write exactly one of chart, kustomize, files and eks")
	}
	return faults
}

// Path turns a path in an add-on's addon.yaml into one under cluster/addons/.
func Path(name, relative string) string { return path.Join(name, relative) }

// IsShared reports whether a folder of cluster/addons/ only holds files for other add-ons.
func IsShared(folder string) bool {
	return strings.HasPrefix(folder, "_") || strings.HasPrefix(folder, ".")
}
