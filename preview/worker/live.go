package worker

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"offshoot.dev/offshoot/render/model"
)

const (
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

// liveObjects knows the name and version of every Secret and ConfigMap, from a watch on
// metadata. So content is read only when it has changed, and a missing object costs no request.
type liveObjects struct {
	watched, direct client.Reader

	mu sync.Mutex
	// exact holds views by the key that they follow, and globs by that key without its name.
	exact, globs map[model.LiveKey]map[*liveView]bool
}

func watchLiveObjects(ctx context.Context, mgr manager.Manager) (*liveObjects, error) {
	l := &liveObjects{
		watched: mgr.GetCache(), direct: mgr.GetAPIReader(),
		exact: map[model.LiveKey]map[*liveView]bool{}, globs: map[model.LiveKey]map[*liveView]bool{},
	}
	for _, kind := range []string{secretKind, configMapKind} {
		informer, err := mgr.GetCache().GetInformer(ctx, metadataOf(kind))
		if err != nil {
			return nil, err
		}
		changed := func(object any, deleted bool) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				l.notify(model.LiveKey{Namespace: name.Namespace, Kind: kind, Name: name.Name}, deleted)
			}
		}
		handlers := toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { changed(object, false) },
			UpdateFunc: func(_, object any) { changed(object, false) },
			DeleteFunc: func(object any) { changed(object, true) },
		}
		if _, err := informer.AddEventHandler(handlers); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// trim drops what the watches need not hold. Annotations of a Secret can quote its content.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *metav1.PartialObjectMetadata:
		o.ObjectMeta = metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion}
	case metav1.Object:
		o.SetManagedFields(nil)
	}
	return object, nil
}

// version returns an object's resource version, or "" if it does not exist.
func (l *liveObjects) version(ctx context.Context, key model.LiveKey) (string, error) {
	object := metadataOf(key.Kind)
	err := l.watched.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, object, client.UnsafeDisableDeepCopy)
	return object.ResourceVersion, client.IgnoreNotFound(err)
}

func isGlob(key model.LiveKey) bool { return strings.ContainsAny(key.Name, `*?[\`) }

func matches(glob, key model.LiveKey) bool {
	matched, _ := path.Match(glob.Name, key.Name)
	return matched && glob.Namespace == key.Namespace && glob.Kind == key.Kind
}

func (l *liveObjects) expand(ctx context.Context, glob model.LiveKey) ([]model.LiveKey, error) {
	if !isGlob(glob) {
		return []model.LiveKey{glob}, nil
	}
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: glob.Kind + "List"}}
	if err := l.watched.List(ctx, list, client.InNamespace(glob.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var keys []model.LiveKey
	for _, item := range list.Items {
		if key := (model.LiveKey{Namespace: item.Namespace, Kind: glob.Kind, Name: item.Name}); matches(glob, key) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (l *liveObjects) notify(key model.LiveKey, deleted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for view := range l.exact[key] {
		if deleted || !view.deletionsOnly {
			view.changed()
		}
	}
	for view := range l.globs[model.LiveKey{Namespace: key.Namespace, Kind: key.Kind}] {
		for _, followed := range view.followed {
			if matches(followed, key) {
				view.changed()
				break
			}
		}
	}
}

// liveView is the Secrets and ConfigMaps that one environment or application depends on.
// Its methods are not for concurrent use.
type liveView struct {
	objects       *liveObjects
	changed       func()
	deletionsOnly bool
	followed      []model.LiveKey
	content       map[model.LiveKey]versioned
}

type versioned struct {
	version string
	live    *model.Live
}

// view returns an empty view. changed is called from a watch, so it must not block.
func (l *liveObjects) view(changed func()) *liveView { return &liveView{objects: l, changed: changed} }

// deletions returns an empty view that reports only that an object went.
func (l *liveObjects) deletions(deleted func()) *liveView {
	return &liveView{objects: l, changed: deleted, deletionsOnly: true}
}

// follow replaces the keys whose changes the view reports.
func (v *liveView) follow(keys []model.LiveKey) {
	v.objects.mu.Lock()
	defer v.objects.mu.Unlock()
	for _, key := range v.followed {
		index, slot := v.objects.slot(key)
		if delete(index[slot], v); len(index[slot]) == 0 {
			delete(index, slot)
		}
	}
	v.followed = keys
	for _, key := range keys {
		index, slot := v.objects.slot(key)
		if index[slot] == nil {
			index[slot] = map[*liveView]bool{}
		}
		index[slot][v] = true
	}
}

func (l *liveObjects) slot(key model.LiveKey) (map[model.LiveKey]map[*liveView]bool, model.LiveKey) {
	if isGlob(key) {
		return l.globs, model.LiveKey{Namespace: key.Namespace, Kind: key.Kind}
	}
	return l.exact, key
}

// read follows the keys, and returns those of their objects that exist. With fresh, it does not
// trust the watch, which may not yet show what a command wrote a moment before it asked for a restart.
func (v *liveView) read(ctx context.Context, keys []model.LiveKey, fresh bool) (map[model.LiveKey]*model.Live, error) {
	v.follow(keys)
	held := map[model.LiveKey]versioned{}
	found := map[model.LiveKey]*model.Live{}
	for _, glob := range keys {
		expanded, err := v.objects.expand(ctx, glob)
		if err != nil {
			return nil, err
		}
		for _, key := range expanded {
			current, err := v.current(ctx, key, fresh)
			if err != nil {
				return nil, fmt.Errorf("read %s %s/%s: %w", key.Kind, key.Namespace, key.Name, err)
			}
			if current.live != nil {
				held[key], found[key] = current, current.live
			}
		}
	}
	v.content = held
	return found, nil
}

func (v *liveView) current(ctx context.Context, key model.LiveKey, fresh bool) (versioned, error) {
	version, err := v.objects.version(ctx, key)
	if known := v.content[key]; err != nil || (known.version == version && !fresh) {
		return known, err
	}
	return v.objects.get(ctx, key)
}

func (l *liveObjects) get(ctx context.Context, key model.LiveKey) (versioned, error) {
	name := client.ObjectKey{Namespace: key.Namespace, Name: key.Name}
	if len(content.IsPathSegmentName(key.Name)) > 0 || key.Name == "" {
		return versioned{}, nil
	}
	if key.Kind == configMapKind {
		var configMap corev1.ConfigMap
		if err := l.direct.Get(ctx, name, &configMap); err != nil {
			return versioned{}, client.IgnoreNotFound(err)
		}
		return versioned{configMap.ResourceVersion, &model.Live{Data: configMap.Data, BinaryData: configMap.BinaryData}}, nil
	}
	var secret corev1.Secret
	if err := l.direct.Get(ctx, name, &secret); err != nil {
		return versioned{}, client.IgnoreNotFound(err)
	}
	live := &model.Live{Type: string(secret.Type), Data: make(map[string]string, len(secret.Data))}
	for name, value := range secret.Data {
		live.Data[name] = string(value)
	}
	return versioned{secret.ResourceVersion, live}, nil
}
