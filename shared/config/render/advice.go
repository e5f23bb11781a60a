package render

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// The warnings in this file are about what CLM accepts, but is unlikely to do what its author meant.

func (p *pass) adviseOnStack(stack *Stack) {
	resources := yamlfile.Child(stack.root, "Resources")
	if resources == nil || len(resources.Content) == 0 {
		p.warn(stack.problem(0, "has no Resources, which CloudFormation refuses"))
	}
	for _, capacity := range stack.properties("AWS::AutoScaling::AutoScalingGroup", "DesiredCapacity") {
		if capacity != nil && stack.pool != "" {
			p.warn(stack.problem(capacity.Line, "DesiredCapacity lets a stack update undo the autoscaler's work: remove it"))
		}
	}
}

// spoiltFirstLine matches user data whose #cloud-config or #! line the node would not recognise.
var spoiltFirstLine = regexp.MustCompile(`^(\p{Cf}|#!.*\r)`)

func (p *pass) adviseOnPool(pool *NodePool, userData File) {
	if spoiltFirstLine.MatchString(userData.Text) {
		p.warn(userData.problem(1, "has an invisible character in its first line, so the node will not know how to run it: "+
			"save it with no byte order mark and with LF line ends"))
	}
	advise := func(message string) { p.warn(Problem{Message: message, Pools: only(pool.Name)}) }
	for key, value := range pool.ConfigItems {
		if isCiphertext(value) && value != p.resolved.ConfigItems[key] {
			advise(fmt.Sprintf("the config item %s stays encrypted, because only the cluster's items are decrypted: move it there", key))
		}
	}
	for i, entry := range split(pool.ConfigItems["taints"], ",") {
		if _, ok := parseTaint(entry); !ok && !isEncrypted(entry) {
			advise(fmt.Sprintf("entry %d of the config item taints is not key, key:Effect or key=value:Effect, so .NodePool.Taints leaves it out", i+1))
		}
	}
	if _, ok := parseRequirements(pool.ConfigItems["requirements"]); !ok && pool.IsKarpenter() {
		advise("the config item requirements is not a YAML list of key, operator and values, so some or all of it is ignored")
	}
}

func (p *pass) adviseOnLayout() {
	unread := func(name string) bool {
		top, _, _ := strings.Cut(name, "/")
		return top == manifestsFolder && !isManifest(name) && name != deletionsFile ||
			top == cfFolder && path.Dir(name) != cfFolder
	}
	for _, at := range p.find(unread) {
		p.warn(Problem{File: p.name(at), Message: "is not read: manifests go in manifests/<component>/, deletions in " +
			deletionsFile + " and stacks in cf-manifests/, with no folders below"})
	}
}

var plainProviderTest = regexp.MustCompile(`\b(?:eq|ne) +(?:[$\w.]*\.Provider +"(?:aws|eks)"|"(?:aws|eks)" +[$\w.]*\.Provider\b)`)

func (p *pass) adviseOnProvider() {
	for i, source := range p.in.Channel.Sources {
		for name, text := range source.Files {
			if !strings.Contains(text, ".Provider") {
				continue
			}
			for _, found := range plainProviderTest.FindAllStringIndex(text, -1) {
				plain := strings.Split(text[found[0]:found[1]], `"`)[1]
				p.warn(Problem{File: p.name(location{source: i, path: name}), Line: 1 + strings.Count(text[:found[0]], "\n"),
					Message: fmt.Sprintf(".Cluster.Provider is never %q, however the record spells it: compare it with %q", plain, cluster.CLMProvider(plain))})
			}
		}
	}
}
