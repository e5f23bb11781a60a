package applier

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	inventoryFormat = 1
	inventoryType   = "slipway.dev/inventory"
	inventoryKey    = "inventory.json.gz"
	// maxInventoryBytes is a little under what a Secret holds, and maxInventoryText bounds unpacking.
	maxInventoryBytes = 1_000_000
	maxInventoryText  = 64 << 20
	// printCost is about what a fingerprint adds to the compressed inventory.
	printCost = 10
)

// record is one object that the set owns, or was about to create.
type record struct {
	ID
	Resource string `json:"resource"`
	File     string `json:"file,omitempty"`
	// Fields is the fingerprint after the last apply, and Replicas what the file said then.
	Fields   string `json:"fields,omitempty"`
	Replicas string `json:"replicas,omitempty"`
	// Unproven is the edition of the set that changed the object, until it has been seen healthy.
	Unproven string `json:"unproven,omitempty"`
	// Ran is the checksum of a Job that the cluster removes once it has finished.
	Ran string `json:"ran,omitempty"`
}

// inventory is one Secret, so that it changes atomically and its key stays private.
type inventory struct {
	ref
	key []byte
	// baseline is how many objects were owned after the last run that held no sweep back for its size.
	// Against the current count, objects added meanwhile would make a large sweep look small.
	baseline int
	records  map[ID]record

	resourceVersion string
	dirty           bool
}

type storedInventory struct {
	Format   int      `json:"format"`
	Key      []byte   `json:"key"`
	Baseline int      `json:"baseline"`
	Objects  []record `json:"objects"`
}

func inventoryRef(namespace, set string) ref {
	return ref{ID{Kind: "Secret", Namespace: namespace, Name: "slipway-inventory-" + set}, corev1.SchemeGroupVersion.WithResource("secrets")}
}

func (c *client) loadInventory(ctx context.Context, r ref) (*inventory, error) {
	loaded := &inventory{ref: r, key: []byte(rand.Text()), records: map[ID]record{}}
	secret, err := c.core.Secrets(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return loaded, nil
	} else if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading the inventory, %s, which needs get, create and update on Secrets in its namespace: %w", r.ID, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory, %s: %w", r.ID, err)
	}
	if err := loaded.decode(secret.Data[inventoryKey]); err != nil {
		return nil, fault.Refused("BadInventory", "the inventory, %s, %w", r.ID, err)
	}
	loaded.resourceVersion = secret.ResourceVersion
	return loaded, nil
}

var errDamaged = errors.New("is damaged: restore it, or delete it to start a new one, which forgets what was still to be pruned")

func (inv *inventory) decode(packed []byte) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return errDamaged
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxInventoryText))
	var stored storedInventory
	err = cmp.Or(err, json.Unmarshal(text, &stored))
	if stored.Format > inventoryFormat {
		return fmt.Errorf("has format %d, and this release reads %d: upgrade Slipway", stored.Format, inventoryFormat)
	}
	if err != nil || stored.Format < 1 || len(stored.Key) == 0 {
		return errDamaged
	}
	inv.key, inv.baseline = stored.Key, stored.Baseline
	for _, entry := range stored.Objects {
		inv.records[entry.ID] = entry
	}
	return nil
}

func (inv *inventory) encode() ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := json.NewEncoder(writer).Encode(storedInventory{Format: inventoryFormat, Key: inv.key, Baseline: inv.baseline, Objects: inv.sorted()})
	if err = cmp.Or(err, writer.Close()); err != nil {
		return nil, err
	}
	// Room is kept for the fingerprints to come, so that too large a set is refused before it is applied.
	size := packed.Len()
	for _, entry := range inv.records {
		if entry.Fields == "" {
			size += printCost
		}
	}
	if size > maxInventoryBytes {
		return nil, fault.Invalid("SetTooLarge", "%d objects do not fit in one inventory: split them into several sets", len(inv.records))
	}
	return packed.Bytes(), nil
}

func (inv *inventory) sorted() []record {
	return slices.SortedFunc(maps.Values(inv.records), func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// put does not count a file that only moved as a change worth a write.
func (inv *inventory) put(entry record) {
	old := inv.records[entry.ID]
	old.File = entry.File
	inv.dirty = inv.dirty || old != entry
	inv.records[entry.ID] = entry
}

func (inv *inventory) amend(id ID, change func(*record)) {
	if entry, listed := inv.records[id]; listed {
		change(&entry)
		inv.put(entry)
	}
}

func (inv *inventory) forget(id ID) {
	if _, listed := inv.records[id]; listed {
		delete(inv.records, id)
		inv.dirty = true
	}
}

func (inv *inventory) rebase() {
	if inv.baseline != len(inv.records) {
		inv.baseline, inv.dirty = len(inv.records), true
	}
}

// saveInventory keeps what another writer listed meanwhile. Listing too much is safe, since the mark decides.
func (c *client) saveInventory(ctx context.Context, inv *inventory) error {
	const attempts = 4
	for attempt := 1; inv.dirty; attempt++ {
		err := c.writeInventory(ctx, inv)
		if err == nil {
			break
		}
		if attempt == attempts || (!apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err)) {
			return fmt.Errorf("writing the inventory, %s: %w", inv.ID, err)
		}
		theirs, err := c.loadInventory(ctx, inv.ref)
		if err != nil {
			return err
		}
		maps.Copy(theirs.records, inv.records)
		inv.records, inv.resourceVersion = theirs.records, theirs.resourceVersion
	}
	return nil
}

func (c *client) writeInventory(ctx context.Context, inv *inventory) error {
	packed, err := inv.encode()
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: inv.Namespace, Name: inv.Name, ResourceVersion: inv.resourceVersion},
		Type:       inventoryType,
		Data:       map[string][]byte{inventoryKey: packed},
	}
	if inv.resourceVersion == "" {
		secret, err = c.core.Secrets(inv.Namespace).Create(ctx, secret, metav1.CreateOptions{FieldManager: FieldManager})
	} else {
		secret, err = c.core.Secrets(inv.Namespace).Update(ctx, secret, metav1.UpdateOptions{FieldManager: FieldManager})
	}
	if err != nil {
		return err
	}
	inv.resourceVersion, inv.dirty = secret.ResourceVersion, false
	return nil
}
