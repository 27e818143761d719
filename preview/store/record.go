package store

import (
	"context"
	"crypto/rand"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/apply"
	"offshoot.dev/offshoot/render"
	"offshoot.dev/offshoot/render/model"
)

// RecordVersion is the form of the records that this release writes.
const RecordVersion = 1

// Memory is what a record holds: all that is needed to repair, put to sleep or remove an
// environment when its repository is out of reach. It holds secrets.
type Memory struct {
	Version int `json:"version"`
	// Seed is what a chart's random values derive from.
	Seed []byte `json:"seed"`
	// Namespace holds the inventory's objects.
	Namespace string `json:"namespace,omitempty"`
	// Revision is the last good commit. It is nil before the first.
	Revision *Revision `json:"revision,omitempty"`
	// Asked is a digest of the restarts and releases that Bound has taken in.
	Asked     string          `json:"asked,omitempty"`
	Bound     render.Record   `json:"bound,omitzero"`
	Inventory apply.Inventory `json:"inventory,omitempty"`
	// Emptying says that removal has begun, and must finish before anything is applied again.
	Emptying bool `json:"emptying,omitempty"`
	// Receipts are those of a baseline that was disconnected, so that its Jobs do not run again.
	Receipts string `json:"receipts,omitempty"`
}

// Revision is a commit as read, with the images chosen for it.
type Revision struct {
	// Key is a digest of all that the reading depended on.
	Key      string          `json:"key"`
	Commit   string          `json:"commit,omitempty"`
	Subject  string          `json:"subject,omitempty"`
	Declared *model.Declared `json:"declared"`
	// Base is the merge base in shared mode, if it could be read. Full mode needs only its images.
	Base       *model.Declared   `json:"base,omitempty"`
	BaseImages []string          `json:"baseImages,omitempty"`
	Images     map[string]string `json:"images,omitempty"`
	Touched    map[string]bool   `json:"touched,omitempty"`
	Notes      []model.Note      `json:"notes,omitempty"`
}

// Record is where an environment's memory is kept: a Secret beside the Environment.
type Record struct {
	Document
	newSeed []byte
}

// RecordSuffix ends the name of every record, after its Environment's name.
const RecordSuffix = ".record"

// RecordOf returns the place of an Environment's record, with nothing loaded.
func RecordOf(environment client.ObjectKey) *Record {
	return &Record{Document: Document{environment: environment, name: environment.Name + RecordSuffix, secret: true}}
}

// Value decodes the record as last loaded or saved. With none, it gives that of a new
// environment, whose seed stays the same until it is saved.
func (r *Record) Value() (*Memory, error) {
	if !r.Exists() {
		if r.newSeed == nil {
			r.newSeed = make([]byte, 32)
			_, _ = rand.Read(r.newSeed)
		}
		return &Memory{Version: RecordVersion, Seed: r.newSeed}, nil
	}
	var memory Memory
	err := r.decode(&memory)
	if memory.Version > RecordVersion {
		return nil, fmt.Errorf("%s was written by a newer Offshoot (format %d); upgrade the controller", r.name, memory.Version)
	}
	if err != nil {
		return nil, err
	}
	return &memory, nil
}

// Save stores the memory, unless it is stored already.
func (r *Record) Save(ctx context.Context, c client.Writer, memory *Memory) error {
	if err := r.encode(ctx, c, memory); err != nil {
		return err
	}
	r.newSeed = nil
	return nil
}
