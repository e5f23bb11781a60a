package render

import "regexp"

// Files of CLM's early layout, which other programs had to expand.
const (
	senzaMainFile = "senza-definition.yaml"
	senzaEtcdFile = "etcd-cluster.yaml"

	senzaRefusal = "is a Senza definition, which Slipway does not expand: replace it with a CloudFormation template in cluster/%s"
)

var senzaKey = regexp.MustCompile(`(?m)^\x{FEFF}?Senza(Info|Components):`)

func (p *pass) refuseSenzaEtcd() bool {
	senza := location{path: senzaEtcdFile}
	if !p.has(senza) || p.has(location{path: etcdStackFile}) {
		return false
	}
	p.failFile(senza, senzaRefusal+" and use --manage-etcd-stack, or delete it if etcd is managed elsewhere", etcdStackFile)
	return true
}

// refuseSenzaStack looks at the source, because Senza's own {{Arguments.X}} is no Go template.
func (p *pass) refuseSenzaStack(at location) bool {
	text, _ := p.text(at)
	if !senzaKey.MatchString(text) {
		return false
	}
	p.failFile(at, senzaRefusal, at.path)
	return true
}

func (p *pass) refuseContainerLinux(inProfile func(name string) location) bool {
	config := inProfile("userdata.clc.yaml")
	if !p.has(config) || p.has(inProfile("userdata.yaml")) {
		return false
	}
	p.failFile(config, "is a Container Linux Config, which Slipway does not convert to Ignition: "+
		"replace it with userdata.yaml, such as cloud-init, and put the node's files in files.yaml")
	return true
}
