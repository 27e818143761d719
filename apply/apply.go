// Package apply makes a set of objects true in a cluster: it orders them,
// applies them server-side, repairs drift, prunes what is no longer wanted,
// reports health and removes an environment.
//
// It learns the cluster's state from watches alone, so an object that is
// already right costs no request. What the objects are, and where the
// Inventory and Receipts are kept between calls, is left to the caller.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
)

// Options configures an Applier.
type Options struct {
	// Shard selects the objects to watch. Empty takes those with no shard label.
	Shard string
	// Concurrency bounds the requests in flight, over all owners. The default is 16.
	Concurrency int
	// Changed is called when another Sync or Remove would have something new to
	// do or say. It is called from the watches, so it must not block.
	Changed func(application, environment string)
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// Applier applies the objects of many owners. Its methods may be called at the
// same time; calls for one owner take turns.
type Applier struct {
	options Options
	mapper  meta.RESTMapper
	client  *client
	store   *store
	watches *watches
	stop    context.CancelFunc

	mu       sync.Mutex
	memories map[ownerKey]*memory
}

// memory is what an owner's last call left for its next.
type memory struct {
	sync.Mutex
	// receipts outrank the caller's, which may come from a cache that lags.
	// They are nil until the first call.
	receipts map[refDigest]receipt
	// absent lists what Remove has found gone, so that it does not ask again.
	absent map[Ref]bool
	// setbacks counts the calls in a row that met a transient rejection.
	setbacks int
	// repairs slows down a fight with another controller over a field.
	repairs *rate.Limiter
}

const (
	repairInterval = 3 * time.Second
	repairBurst    = 10
)

// New returns an Applier that watches with config's identity and writes as each
// Owner's User. It makes no request.
func New(config *rest.Config, mapper meta.RESTMapper, o Options) (*Applier, error) {
	o.Concurrency = cmp.Or(max(o.Concurrency, 0), 16)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Changed == nil {
		o.Changed = func(string, string) {}
	}
	c, err := newClient(config, o.Concurrency)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := newStore(o.Now, o.Changed)
	return &Applier{
		options:  o,
		mapper:   mapper,
		client:   c,
		store:    s,
		watches:  newWatches(ctx, c, s, o.Shard),
		stop:     stop,
		memories: map[ownerKey]*memory{},
	}, nil
}

// Start blocks until ctx ends, and then stops the watches. Each of those starts
// when its kind is first used.
func (a *Applier) Start(ctx context.Context) error {
	<-ctx.Done()
	a.stop()
	return nil
}

// ClusterIPs returns the addresses of the owner's Services by name, those that
// Sync has just made included. Headless and ExternalName Services are left out.
func (a *Applier) ClusterIPs(ctx context.Context, o Owner) (map[string][]string, error) {
	services, err := a.owned(ctx, o, "Service")
	ips := make(map[string][]string, len(services))
	for _, l := range services {
		if len(l.service.ips) > 0 && !l.terminating {
			ips[l.Name] = slices.Clone(l.service.ips)
		}
	}
	return ips, err
}

// Claims returns the sorted names of the owner's volume claims, those made from
// a StatefulSet's templates included.
func (a *Applier) Claims(ctx context.Context, o Owner) ([]string, error) {
	claims, err := a.owned(ctx, o, claimKind)
	var names []string
	for _, l := range claims {
		names = append(names, l.Name)
	}
	return names, err
}

func (a *Applier) owned(ctx context.Context, o Owner, kindName string) ([]*live, error) {
	if err := a.session(o, false, 0).watched(ctx, builtin(kindName)); err != nil {
		return nil, err
	}
	return a.store.ownedBy(o.key(), kindName), nil
}

// Forget drops the memory held for an owner. It changes nothing in the cluster.
func (a *Applier) Forget(o Owner) {
	a.mu.Lock()
	delete(a.memories, o.key())
	a.mu.Unlock()
	a.store.forget(o.key())
	a.watches.release(o)
}

// turn waits for the owner's other calls to end. The caller unlocks the result.
func (a *Applier) turn(o Owner) *memory {
	a.mu.Lock()
	m := a.memories[o.key()]
	if m == nil {
		m = &memory{repairs: rate.NewLimiter(rate.Every(repairInterval), repairBurst)}
		a.memories[o.key()] = m
	}
	a.mu.Unlock()
	m.Lock()
	return m
}

// check refuses an owner whose writes would go out under the controller's own
// identity, or whose objects no watch of ours would see.
func (a *Applier) check(o Owner) error {
	if o.Application == "" || o.Environment == "" || o.Namespace == "" || o.User == "" {
		return fmt.Errorf("owner %+v lacks an application, environment, namespace or user", o)
	}
	if o.Shard != a.options.Shard {
		return fmt.Errorf("%s is in shard %q, and this controller serves shard %q", o.Application, o.Shard, a.options.Shard)
	}
	return nil
}
