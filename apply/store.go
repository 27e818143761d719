package apply

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// index groups live objects.
type index[K comparable] map[K]map[*live]struct{}

func (x index[K]) add(k K, l *live) {
	if x[k] == nil {
		x[k] = map[*live]struct{}{}
	}
	x[k][l] = struct{}{}
}

func (x index[K]) remove(k K, l *live) {
	delete(x[k], l)
	if len(x[k]) == 0 {
		delete(x, k)
	}
}

// store is the cluster as the watches and the answers to our writes show it,
// whichever is newer. It decides which events are worth waking the caller for.
type store struct {
	now     func() time.Time
	changed func(application, environment string)

	mu       sync.RWMutex
	objects  map[key]*live
	byOwner  index[ownerKey]
	byParent index[types.UID]
	// writing holds the objects of our requests in flight: an echo may overtake its answer.
	writing map[key]bool
	// deleted holds what we have deleted and the watch has yet to report gone.
	deleted map[types.UID]bool
	// ended keeps the last state of Jobs and Pods that were deleted before a Sync saw it.
	ended map[key]*live
	// lingering lists the owners that wait for a Secret to fall out of use.
	lingering map[ownerKey]bool
}

func newStore(now func() time.Time, changed func(string, string)) *store {
	return &store{
		now: now, changed: changed,
		objects: map[key]*live{}, byOwner: index[ownerKey]{}, byParent: index[types.UID]{},
		writing: map[key]bool{}, deleted: map[types.UID]bool{}, ended: map[key]*live{}, lingering: map[ownerKey]bool{},
	}
}

func (s *store) get(k key) *live {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.present(k)
}

// present is get for callers that hold the lock.
func (s *store) present(k key) *live {
	if l := s.objects[k]; l != nil && !s.deleted[l.uid] {
		return l
	}
	return nil
}

// ownedBy returns the owner's objects of a built-in kind, sorted by name.
func (s *store) ownedBy(o ownerKey, kindName string) []*live {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []*live
	for l := range s.byOwner[o] {
		if l.is(kindName) && !s.deleted[l.uid] {
			found = append(found, l)
		}
	}
	slices.SortFunc(found, func(a, b *live) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// appliedFor lists, in no order, the owner's objects that hold fields of ours.
func (s *store) appliedFor(o ownerKey) (found Inventory) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for l := range s.byOwner[o] {
		if l.managed && !s.deleted[l.uid] {
			found = append(found, Entry{APIVersion: l.source.kind.GroupVersion().String(), Kind: l.Kind, Name: l.Name})
		}
	}
	return found
}

// secretsInUse returns the Secrets that the owner's pods and templates name.
func (s *store) secretsInUse(o ownerKey) map[string]bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	used := map[string]bool{}
	for l := range s.byOwner[o] {
		for _, name := range l.secrets() {
			used[name] = true
		}
	}
	return used
}

func (s *store) setLingering(o ownerKey, lingering bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lingering, o)
	if lingering {
		s.lingering[o] = true
	}
}

// getOrEnded returns a Job or Pod or, once, its last state before it was deleted.
func (s *store) getOrEnded(k key) (current, ended *live) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended = s.ended[k]
	delete(s.ended, k)
	return s.present(k), ended
}

func (s *store) forget(o ownerKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lingering, o)
	for k, l := range s.ended {
		if l.owner.Value() == o {
			delete(s.ended, k)
		}
	}
}

// wakeups collects the owners to call back once the lock is released.
type wakeups []ownerKey

func (s *store) update(change func(*wakeups)) {
	var wake wakeups
	s.mu.Lock()
	change(&wake)
	s.mu.Unlock()
	for _, o := range slices.Compact(wake) {
		s.changed(o.application, o.environment)
	}
}

// observe takes in one event of a watch.
func (s *store) observe(w *watch, l *live, deleted bool) {
	s.update(func(wake *wakeups) {
		w.seen, l.source = max(w.seen, l.version), w
		old := s.objects[l.key]
		switch {
		case old != nil && old.version > l.version:
		case !deleted:
			s.swap(old, l, wake)
		case old != nil:
			ours := s.deleted[l.uid] || s.writing[l.key]
			if runsOnce(l.Ref) && old.managed && l.shard == w.watches.shard && !ours {
				s.ended[l.key] = l
			}
			s.swap(old, nil, wake)
		}
	})
}

// replace takes in a watch's whole list. Nobody is woken for the first, since
// every caller waits for it.
func (s *store) replace(w *watch, list []*live, version uint64, first bool) {
	s.update(func(wake *wakeups) {
		w.seen = version
		listed := make(map[key]bool, len(list))
		// The answer to a write may be newer than the list.
		ahead := func(l *live) bool { return l != nil && l.answered && l.version > version && w.ctx.Err() == nil }
		for _, l := range list {
			listed[l.key], l.source = true, w
			if old := s.objects[l.key]; first && old == nil {
				s.put(nil, l)
			} else if !ahead(old) {
				s.swap(old, l, wake)
			}
		}
		for k, old := range s.objects {
			if old.source == w && !listed[k] && !ahead(old) {
				s.swap(old, nil, wake)
			}
		}
		if w.watches.ctx.Err() != nil {
			*wake = nil
		}
	})
}

// pendingWrite is a request of ours in flight, and its object as it was before.
type pendingWrite struct {
	key    key
	before *live
}

// beginWrite silences the events of an object until endWrite or endDelete.
func (s *store) beginWrite(k key) pendingWrite {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing[k] = true
	return pendingWrite{k, s.objects[k]}
}

// endWrite takes in the answer to a write, which is nil if it failed. If
// somebody else changed the object meanwhile, it makes up for the silenced event.
func (s *store) endWrite(write pendingWrite, answer *live, w *watch) {
	s.update(func(wake *wakeups) {
		delete(s.writing, write.key)
		current := s.objects[write.key]
		switch expected := cmp.Or(answer, write.before); {
		case answer != nil && w.selects(answer) && answer.version > w.seen:
			answer.source, answer.answered = w, true
			s.put(current, answer)
		case expected != nil && expected.concernsUs() && !expected.sameAs(current):
			*wake = append(*wake, expected.owner.Value())
		}
	})
}

// endDelete ends a write after which the object is gone.
func (s *store) endDelete(write pendingWrite, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.writing, write.key)
	if current := s.objects[write.key]; current != nil && current.uid == uid {
		s.deleted[uid] = true
	}
}

// put replaces old with next. Either may be nil.
func (s *store) put(old, next *live) {
	if old != nil {
		delete(s.objects, old.key)
		s.byOwner.remove(old.owner.Value(), old)
		if old.parent != nil {
			s.byParent.remove(old.parent.uid, old)
		}
		if next == nil || next.uid != old.uid {
			delete(s.deleted, old.uid)
		}
	}
	if next != nil {
		s.objects[next.key] = next
		s.byOwner.add(next.owner.Value(), next)
		if next.parent != nil {
			s.byParent.add(next.parent.uid, next)
		}
	}
}

// swap is put, and wakes the owner if a Sync would now do or say something else.
func (s *store) swap(old, next *live, wake *wakeups) {
	subject := cmp.Or(old, next)
	ours := s.writing[subject.key] || s.deleted[subject.uid] && (next == nil || next.uid == subject.uid)
	now, root := s.now(), s.root(subject)
	before := s.assess(s.present(root), "", now)
	s.put(old, next)
	if ours && subject.key == root {
		return
	}

	direct := subject.concernsUs() || next != nil && next.concernsUs()
	lingers := s.lingering[subject.owner.Value()] && !slices.Equal(old.secrets(), next.secrets())
	if direct && !old.sameAs(next) || lingers {
		*wake = append(*wake, subject.owner.Value())
	} else if top := s.present(root); top != nil && top.managed && !s.writing[root] && !before.equal(s.assess(top, "", now)) {
		*wake = append(*wake, top.owner.Value())
	}
}

// root returns the workload that an event, pod or ReplicaSet stems from.
func (s *store) root(l *live) key {
	at := l.key
	const longestChain = 3 // Event, Pod, ReplicaSet, Deployment.
	for range longestChain {
		if l == nil || l.parent == nil || l.managed {
			break
		}
		at.Ref = l.parent.Ref
		l = s.objects[at]
	}
	return at
}
