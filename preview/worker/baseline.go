package worker

import (
	"context"
	"slices"

	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/render/model"
)

// settleBaseline puts the default branch, and where the baseline lives, into the status.
// Environments read both from there, where no branch and no deployer can change them.
func (r *applicationReconciler) settleBaseline(ctx context.Context, app *api.Application, state *applicationState) error {
	if err := r.chooseBaselineNamespace(ctx, app, state); err != nil {
		return err
	}
	listing := state.poller.listing
	app.Status.DefaultBranch, app.Status.BaselineCommit = listing.Default, ""
	if app.Spec.Baseline {
		app.Status.BaselineCommit = string(listing.Heads[listing.Default])
	}
	return nil
}

func (r *applicationReconciler) chooseBaselineNamespace(ctx context.Context, app *api.Application, state *applicationState) error {
	named, chosen := app.Spec.BaselineNamespace, app.Status.BaselineNamespace
	switch {
	case named == "" && chosen == "":
		return r.readBaselineNamespace(ctx, app, state)
	case named == "" || named == chosen:
		return nil
	}
	environments, err := r.environmentsOf(ctx, app.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(environments, func(e api.Environment) bool {
		return e.ShortName() == model.Baseline && e.Status.Commit != "" && e.Status.Namespace != named
	}) {
		return settingErrorf("the baseline runs in namespace %s, and its data cannot follow it to %s; "+
			"connect again with --baseline-namespace %[1]s, or disconnect first", chosen, named)
	}
	app.Status.BaselineNamespace = named
	return nil
}

// readBaselineNamespace asks the default branch. While that has errors nothing is chosen, and previews go on.
func (r *applicationReconciler) readBaselineNamespace(ctx context.Context, app *api.Application, state *applicationState) error {
	p := state.poller
	head := p.listing.Heads[p.listing.Default]
	if state.unreadable == string(head) {
		return nil
	}
	files, err := p.files(ctx, p.listing.Default, head)
	if err != nil {
		return err
	}
	declared, _, err := r.read(ctx, files, r.sources(app, p.access))
	switch {
	case err != nil && app.Spec.Baseline:
		return err
	case declared == nil:
		state.unreadable = string(head)
	default:
		app.Status.BaselineNamespace = declared.BaselineNamespace(app.Name)
	}
	return nil
}
