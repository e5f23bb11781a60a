// Package controlplane runs a real Kubernetes control plane on loopback.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/tools"
)

const (
	startTimeout = 5 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Options says what to run, and where.
type Options struct {
	// Controllers adds the controller manager and the scheduler. Without them no Deployment gets pods,
	// no budget gets a status, no garbage is collected and a deleted namespace stays Terminating.
	Controllers bool
	// Webhooks has the API server call admission webhooks, none of which can answer.
	Webhooks bool
	// Progress hears about programs being installed. It may be nil.
	Progress io.Writer
	// ParentDir is where the plane makes its own folder. The default is the temporary folder.
	ParentDir string
}

// Plane is a running control plane.
type Plane struct {
	// Config is an administrator's, with no rate limit.
	Config *rest.Config

	dir      string
	progress io.Writer
	client   *http.Client
	undo     []func()
	stopOnce sync.Once
}

// Start returns once the plane is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Plane, error) {
	dir, err := os.MkdirTemp(options.ParentDir, "control-plane-")
	if err != nil {
		return nil, fmt.Errorf("creating the control plane's folder: %w", err)
	}
	p := &Plane{dir: dir, progress: options.Progress}
	p.onStop(func() { _ = os.RemoveAll(dir) })
	if err := p.start(ctx, options); err != nil {
		p.Stop()
		return nil, fmt.Errorf("starting a control plane: %w", err)
	}
	return p, nil
}

// Stop ends the plane's processes and discards its data.
func (p *Plane) Stop() {
	p.stopOnce.Do(func() {
		for _, undo := range slices.Backward(p.undo) {
			undo()
		}
	})
}

// Kubeconfig is the path of a file with the content of Config.
func (p *Plane) Kubeconfig() string { return p.path("kubeconfig") }

func (p *Plane) start(ctx context.Context, options Options) error {
	etcdURL, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := p.startAPIServer(ctx, etcdURL, options); err != nil {
		return err
	}
	if !options.Controllers {
		return nil
	}
	return p.startControllers(ctx)
}

func (p *Plane) startControllers(ctx context.Context) error {
	common := []string{
		"--kubeconfig=" + p.Kubeconfig(), "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	}
	if _, err := p.run(ctx, tools.Scheduler, "scheduler", common); err != nil {
		return err
	}
	manager, err := p.run(ctx, tools.ControllerManager, "controller-manager", append(common,
		"--service-account-private-key-file="+p.path(keyFile),
		"--root-ca-file="+p.path(rootFile),
		"--flex-volume-plugin-dir="+p.path("volume-plugins"),
		"--pvclaimbinder-sync-period=1s",
	))
	if err != nil {
		return err
	}
	// No pod can be created before this exists.
	return p.await(ctx, manager, "/api/v1/namespaces/default/serviceaccounts/default")
}

func (p *Plane) run(ctx context.Context, program tools.Program, name string, args []string) (*tools.Process, error) {
	path, err := tools.Find(ctx, program, p.progress)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	// No proxy setting or credential of the user's is inherited. Collecting garbage less often shortens the start.
	cmd.Env = []string{"GOGC=200"}
	process, err := tools.Start(cmd, p.path(name+".log"))
	if err != nil {
		return nil, err
	}
	p.onStop(process.Stop)
	return process, nil
}

// await polls a path of the API server, which the process is to make available.
func (p *Plane) await(ctx context.Context, process *tools.Process, path string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := p.get(ctx, path)
		if err == nil {
			return nil
		}
		select {
		case <-process.Done():
			return errors.Join(process.Wait(), err)
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", path, errors.Join(ctx.Err(), err))
		case <-time.After(pollInterval):
		}
	}
}

func (p *Plane) get(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Config.Host+path, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", path, response.Status)
	}
	return nil
}

func (p *Plane) onStop(undo func()) { p.undo = append(p.undo, undo) }

func (p *Plane) path(name string) string { return filepath.Join(p.dir, name) }
