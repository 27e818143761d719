package ops

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"offshoot.dev/offshoot/preview/api"
)

// WatchEnvironment calls changed at once, and then whenever one environment changes, appears or goes.
// It returns when ctx ends or the user is refused.
func (c *Client) WatchEnvironment(ctx context.Context, application, environment string, changed func()) error {
	return watchOne(ctx, c, &api.EnvironmentList{}, api.ResourceName(application, environment), func(*api.Environment) error {
		changed()
		return nil
	})
}

// WatchApplications calls changed with all applications by name, at once and then whenever one changes, appears or
// goes. name is that one's, or "" after a listing. changed must not keep the map. It returns when ctx ends or the user is refused.
func (c *Client) WatchApplications(ctx context.Context, changed func(all map[string]*api.Application, name string)) error {
	see := func(all map[string]*api.Application, name string) error {
		changed(all, name)
		return nil
	}
	return watcher[*api.Application]{c, &api.ApplicationList{}, []client.ListOption{client.InNamespace(c.namespace)}, see}.run(ctx)
}

// WatchOverview follows all environments, and keeps of each only what a list of them shows. changed gets
// them by resource name; it must not keep the map. It returns when ctx ends or the user is refused.
func (c *Client) WatchOverview(ctx context.Context, changed func(all map[string]*api.Environment)) error {
	see := func(all map[string]*api.Environment, name string) error {
		if name == "" {
			for _, e := range all {
				abridge(e)
			}
		} else if e := all[name]; e != nil {
			abridge(e)
		}
		changed(all)
		return nil
	}
	return watcher[*api.Environment]{c, &api.EnvironmentList{}, []client.ListOption{client.InNamespace(c.namespace)}, see}.run(ctx)
}

func abridge(e *api.Environment) {
	var pending []api.WorkloadStatus
	for _, id := range e.RestartToApply() {
		pending = append(pending, api.WorkloadStatus{ID: id, RestartToApply: true})
	}
	e.ManagedFields, e.Annotations, e.Labels = nil, nil, nil
	e.Spec = api.EnvironmentSpec{Branch: e.Spec.Branch, Assignment: e.Spec.Assignment}
	e.Status.Receipts, e.Status.Workloads = "", pending
	if len(e.Status.History) > 1 {
		e.Status.History = []api.Applied{e.Status.History[0]}
	}
}
