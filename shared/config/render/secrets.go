package render

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/shared/model/keyring"
)

const secretsFile = "secrets.yaml"

// SecretSource returns the values of the declared secrets. For a check, it leaves out those that the run is yet to make or change.
type SecretSource func(ctx context.Context, declared keyring.Declarations, checking bool) (keyring.Ring, error)

// secretFields is .Secrets: by name, then by field.
type secretFields = map[string]map[string]string

// passSecrets is filled when a template first asks, so that a step which renders no secret reads none.
type passSecrets struct {
	declaring, reading sync.Once
	declared           keyring.Declarations
	sound              bool
	fields             secretFields
}

// DeclaredSecrets renders and joins each source's secrets.yaml.
func (r *Renderer) DeclaredSecrets(ctx context.Context) (keyring.Declarations, error) {
	p := r.newPass(ctx)
	if len(p.find(named(secretsFile))) > 0 {
		p.checking = true
		p.standInForOutputs(ValueNetworkOutputs, p.networkStack, &p.discovered.Values.NetworkStackOutputs)
		p.standInForNetwork()
	}
	declared, _ := p.declaredSecrets()
	return finish(p, declared)
}

// SecretsToGenerate is DeclaredSecrets without stand-ins.
func (r *Renderer) SecretsToGenerate(ctx context.Context) (keyring.Declarations, error) {
	return step(ctx, r, func(p *pass) keyring.Declarations {
		declared, _ := p.declaredSecrets()
		return declared
	})
}

func (p *pass) declaredSecrets() (declared keyring.Declarations, sound bool) {
	s := &p.secrets
	s.declaring.Do(func() {
		s.sound = true
		for _, at := range p.find(named(secretsFile)) {
			early := p.baseScope(nil)
			early.withhold(ValueSecurityOutputs, "the secrets are generated before that stack is deployed")
			file, ok := p.render(at, early)
			if !ok || p.failIn(file, s.declared.Add(file.Name, []byte(file.Text))) {
				s.sound = false
				return
			}
			if s.declared.Access != nil && p.resolved.IsEKS() {
				p.fail(file.problem(0, "EKS takes no client certificates: leave api_access out for its clusters"))
			}
		}
	})
	return s.declared, s.sound
}

// Secrets is .Secrets.
func (r *Root) Secrets() (secretFields, error) { return r.execution.secretFields() }

func (e *execution) secretFields() (secretFields, error) {
	if e.at.path == defaultsFile || e.at.path == secretsFile || e.at.path == networkFile {
		return nil, errors.New("this file is rendered before the secrets are generated")
	}
	defer e.untimed()()
	s := &e.pass.secrets
	s.reading.Do(func() {
		if declared, sound := e.pass.declaredSecrets(); sound {
			var err error
			if s.fields, err = e.pass.readSecrets(declared); err != nil {
				e.pass.abort(err)
			}
		}
	})
	if s.fields == nil {
		return nil, errReported
	}
	return s.fields, nil
}

func (p *pass) readSecrets(declared keyring.Declarations) (_ secretFields, err error) {
	var ring keyring.Ring
	if p.in.Secrets != nil {
		if ring, err = p.in.Secrets(p.ctx, declared, p.checking); err != nil {
			return nil, err
		}
	}
	fields := secretFields{}
	for _, d := range declared.Secrets {
		material, known := ring[d.Name]
		if !known && !p.checking {
			return nil, fmt.Errorf("secret %s has not been generated", d.Name)
		}
		if !known {
			p.noteStandIn("generated secrets")
			material, err = d.StandIn()
		}
		if err == nil {
			fields[d.Name], err = material.Fields()
		}
		if err != nil {
			return nil, fmt.Errorf("reading secret %s: %w", d.Name, err)
		}
		fields[d.Name]["Name"] = d.StoredAs(p.resolved.ID)
	}
	return fields, nil
}

// explainSecret words a key that is missing below .Secrets, or returns "".
func (e *execution) explainSecret(expression, key string) string {
	_, below, found := strings.Cut(expression, ".Secrets.")
	if !found {
		return ""
	}
	fields := e.pass.secrets.fields
	name, _, _ := strings.Cut(below, ".")
	if own, declared := fields[name]; declared {
		return fmt.Sprintf("secret %s has no %s: %s", name, key, hint(key, own, "docs/secrets.md lists the fields of each type"))
	}
	return fmt.Sprintf("secret %q is not declared: %s", key, hint(key, fields, "add it to cluster/secrets.yaml"))
}

// adviseOnSecrets warns of private values in files that AWS shows to all who may describe stacks or instances.
func (p *pass) adviseOnSecrets() {
	for _, file := range p.files {
		if !strings.HasSuffix(file.Path, "/userdata.yaml") && !strings.HasSuffix(file.Path, "/stack.yaml") &&
			file.Path != mainStackFile && file.Path != securityFile && !isCFManifest(file.Path) {
			continue
		}
		for name, fields := range p.secrets.fields {
			// The second line of a PEM block survives indenting.
			_, body, _ := strings.Cut(fields["PrivateKey"], "\n")
			line, _, _ := strings.Cut(body, "\n")
			for _, value := range []string{fields["Value"], line, base64Encode(fields["Value"] + fields["PrivateKey"])} {
				if at := strings.Index(file.Text, value); at >= 0 && value != "" {
					p.warn(file.problem(lineAt(file.Text, at), "holds secret %s, and AWS shows this file to readers of the account: "+
						"send it as an encrypted entry of files.yaml, or have it fetched by its .Name", name))
				}
			}
		}
	}
}
