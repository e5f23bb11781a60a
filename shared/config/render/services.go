package render

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

const servicesFolder = "services"

// Services renders the services of each pool that has any. An override, if not empty, replaces every pool's list.
func (r *Renderer) Services(ctx context.Context, override []string) ([]service.List, error) {
	return step(ctx, r, func(p *pass) []service.List { return p.services(override) })
}

// PreviewServices is Services with stand-ins for what does not exist yet. Its Jobs must not be started.
func (r *Renderer) PreviewServices(ctx context.Context, override []string) ([]service.List, error) {
	p := r.newPass(ctx)
	p.checking = true
	p.checkFoundation()
	p.standInForMainStack(nil)
	return finish(p, p.services(override))
}

func isService(name string) bool { return path.Dir(name) == servicesFolder && isYAML(name) }

// serviceFiles finds the templates by the name of their service.
func (p *pass) serviceFiles() map[string]location {
	files := map[string]location{}
	for _, at := range p.find(isService) {
		name := strings.TrimSuffix(path.Base(at.path), path.Ext(at.path))
		if earlier, taken := files[name]; taken {
			p.failFile(at, "%s is a service of the same name: rename one", p.name(earlier))
		} else if !settings.IsServiceName(name) {
			p.failFile(at, "a service's name must be an RFC 1123 label: rename the file with up to 63 lower-case letters, digits and inner hyphens")
		}
		files[name] = at
	}
	return files
}

func (p *pass) services(override []string) []service.List {
	files, globals := p.serviceFiles(), map[string]*service.Service{}
	var lists []service.List
	for i, pool := range p.resolved.NodePools {
		names := override
		if len(names) == 0 {
			parsed, _ := settings.ForPool(p.resolved, pool) // settings.Check reports what is wrong.
			names = parsed.Services
		}
		if len(names) == 0 || p.resolved.LeavesOut(pool) {
			continue
		}
		list := service.List{Pool: pool.Name}
		for _, name := range names {
			at, exists := files[name]
			if !exists {
				p.fail(Problem{Pools: only(pool.Name), Message: "there is no service " + name + ": " +
					hint(name, files, "add cluster/services/"+name+".yaml")})
				continue
			}
			found := globals[name]
			if found == nil {
				found = p.service(name, at, i)
			}
			if found == nil {
				continue
			}
			if list.Services = append(list.Services, found); found.Pool == "" {
				globals[name] = found
			}
		}
		lists = append(lists, list)
	}
	if err := service.CheckOrder(lists); err != nil {
		p.fail(Problem{Message: err.Error()})
	}
	return lists
}

// service returns nil for a file that is faulty, or comes out empty.
func (p *pass) service(name string, at location, pool int) *service.Service {
	s := p.clusterScope()
	s.pool = s.cluster.NodePools[pool]
	file, found := p.parseService(name, at, s)
	if found != nil && found.Pool == "" {
		// Without a pool, so that it cannot depend on which one lists it first.
		file, found = p.parseService(name, at, p.clusterScope())
	}
	if found == nil {
		return nil
	}
	file.Path = path.Join(servicesFolder, found.Pool, name+".yaml")
	p.keep(file)
	if allowed := p.settings().Manifests.AllowedNamespaces; len(allowed) > 0 && !slices.Contains(allowed, found.Job.Namespace) {
		p.fail(file.problem(0, "its namespace is not in slipway_allowed_namespaces: set metadata.namespace to one that is"))
	}
	return found
}

func (p *pass) parseService(name string, at location, s *scope) (File, *service.Service) {
	file, ok := p.execute(newExecution(at, s))
	if !ok {
		return file, nil
	}
	if strings.TrimSpace(file.template) == "" {
		p.failFile(at, "is empty: write its Job, or take the service out of slipway_services")
	}
	var job map[string]any
	root := p.decode(file, &job)
	if root == nil {
		return file, nil
	}
	secrets, sound := p.declaredSecrets()
	text, err := json.Marshal(job)
	if p.failIn(file, err) || !sound {
		return file, nil
	}
	found, err := service.Parse(name, s.poolName(), text, secrets)
	mistakes, _ := errors.AsType[service.Mistakes](err)
	for _, mistake := range mistakes {
		p.fail(file.problem(yamlfile.Line(root, mistake.Path...), "%s", mistake.Message))
	}
	return file, found
}
