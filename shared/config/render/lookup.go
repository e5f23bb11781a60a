package render

import (
	"errors"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

func (p *pass) ami(name, owner string) (string, error) {
	return lookUp(p, "AMIs", &p.in.Discovered.AMIs, owner+"/"+name,
		func(source Lookups) (string, error) { return source.AMI(p.ctx, name, owner) })
}

func (p *pass) instanceType(name string) (InstanceType, error) {
	return lookUp(p, "instance types", &p.in.Discovered.InstanceTypes, name,
		func(source Lookups) (InstanceType, error) { return source.InstanceType(p.ctx, name) })
}

// lookUp prefers what is recorded, so that every step of a run sees the same answer.
func lookUp[T any](p *pass, what string, recorded *map[string]T, key string, ask func(Lookups) (T, error)) (T, error) {
	p.lookupLock.Lock()
	defer p.lookupLock.Unlock()
	answer, err := ask(p.in.Discovered)
	switch {
	case err == nil:
		return answer, nil
	case p.in.Offline:
		p.noteStandIn(what)
		return ask(standInLookups{})
	case p.in.Lookups == nil:
		return answer, err
	}
	if answer, err = ask(p.in.Lookups); err != nil {
		if !isInvalid(err) {
			p.abort(err)
		}
		return answer, err
	}
	put(recorded, key, answer)
	return answer, nil
}

func isInvalid(err error) bool {
	typed, ok := errors.AsType[*fault.Error](err)
	return ok && typed.Kind == fault.KindInvalid
}

// Instance is .Values.InstanceInfo: what can be counted on in every instance of a pool.
type Instance struct {
	InstanceType              string
	VCPU                      int64
	Memory                    int64
	InstanceStorageDevices    int64
	InstanceStorageDeviceSize int64
	Architecture              string
}

// MemoryFraction is a percentage of the memory, in bytes.
func (i Instance) MemoryFraction(percent int64) int64 { return i.Memory * percent / 100 }

// AvailableStorage scales the instance storage or, if there is none, the root volume.
func (i Instance) AvailableStorage(instanceScale float64, rootSize int64, rootScale float64) int64 {
	if i.InstanceStorageDevices == 0 {
		return int64(float64(rootSize) * rootScale)
	}
	return int64(instanceScale * float64(i.InstanceStorageDevices*i.InstanceStorageDeviceSize))
}

func (p *pass) instance(names ...string) (Instance, error) {
	if len(names) == 0 {
		return Instance{}, errors.New("instance_types is empty: name at least one")
	}
	var least Instance
	for i, name := range names {
		found, err := p.instanceType(name)
		if err != nil {
			return Instance{}, err
		}
		if i == 0 {
			least = Instance{name, found.VCPU, found.Memory, found.StorageDevices, found.StorageDeviceSize, found.Architecture}
			continue
		}
		least.InstanceType = "<multiple>"
		least.VCPU = min(least.VCPU, found.VCPU)
		least.Memory = min(least.Memory, found.Memory)
		least.InstanceStorageDevices = min(least.InstanceStorageDevices, found.StorageDevices)
		least.InstanceStorageDeviceSize = min(least.InstanceStorageDeviceSize, found.StorageDeviceSize)
	}
	return least, nil
}
