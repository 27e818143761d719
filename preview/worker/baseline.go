package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"offshoot.dev/offshoot/gitsource"
	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/render/model"
)

// settleBaseline puts the default branch, and where the baseline lives, into the status.
// Environments read both from there, where no branch and no deployer can change them.
func (r *applicationReconciler) settleBaseline(ctx context.Context, app *api.Application, state *applicationState) error {
	listing := state.poller.listing
	app.Status.DefaultBranch = listing.Default
	if !app.Spec.Baseline {
		app.Status.BaselineCommit = ""
	}
	if err := r.chooseBaselineNamespace(ctx, app, state); err != nil || !app.Spec.Baseline {
		return err
	}
	// The baseline waits until it has a place. A commit with errors goes to it all the same, to be reported there.
	if app.Status.BaselineNamespace == "" {
		if answer := state.trunk.finished(); answer == nil {
			return nil
		} else if answer.err != nil {
			return fmt.Errorf("read the default branch: %w", answer.err)
		}
	}
	app.Status.BaselineCommit = string(listing.Heads[listing.Default])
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

// trunkPatience is longer than a preview's, since every preview is rendered again if the answer comes late.
const trunkPatience = 3 * time.Second

// trunkReading asks a commit of the default branch where the baseline lives.
type trunkReading struct {
	*background[trunkAnswer]
	commit gitsource.Commit
	// vouched says that an administrator connected this very commit.
	vouched bool
}

// trunkAnswer has no namespace and no error for a commit with errors.
type trunkAnswer struct {
	namespace string
	err       error
	at        time.Time
}

// readBaselineNamespace chooses nothing while the default branch has errors or is being read, and previews go on.
func (r *applicationReconciler) readBaselineNamespace(ctx context.Context, app *api.Application, state *applicationState) error {
	p := state.poller
	head := p.listing.Heads[p.listing.Default]
	if state.trunk != nil {
		last := state.trunk.finished()
		if state.trunk.commit != head || (last != nil && last.err != nil && time.Since(last.at) > app.Spec.Interval.Duration) {
			state.forgetTrunk()
		}
	}
	if state.trunk == nil {
		files, err := p.files(ctx, p.listing.Default, head)
		if err != nil {
			return err
		}
		in := r.sources(app, p.access)
		read := func(ctx context.Context) (answer trunkAnswer) {
			var declared *model.Declared
			if declared, _, answer.err = r.read(ctx, files, in); declared != nil {
				answer.namespace = declared.BaselineNamespace(in.Application)
			}
			answer.at = time.Now()
			return answer
		}
		state.trunk = &trunkReading{inBackground(p.lifetime, trunkPatience, read, func() { r.applications.wake(in.Application, routine) }), head, state.first}
	}
	answer := state.trunk.finished()
	if answer == nil || answer.namespace == "" {
		return nil
	}
	if copies := len(app.Spec.CopySecrets)+len(app.Spec.CopyConfigMaps) > 0; copies && !state.trunk.vouched {
		return settingErrorf("a push since connecting puts the baseline in namespace %s, which previews would copy from; "+
			"if that is right, confirm it with connect --baseline-namespace %[1]s", answer.namespace)
	}
	app.Status.BaselineNamespace = answer.namespace
	return nil
}

func (s *applicationState) forgetTrunk() {
	if s.trunk != nil {
		s.trunk.cancel()
		s.trunk = nil
	}
}
