package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"offshoot.dev/offshoot/apply"
	"offshoot.dev/offshoot/preview/api"
	"offshoot.dev/offshoot/preview/store"
	"offshoot.dev/offshoot/preview/tenancy"
	"offshoot.dev/offshoot/render"
	"offshoot.dev/offshoot/render/model"
)

// pass is one reconcile of one environment.
type pass struct {
	*worker
	// app is nil if there is no such Application.
	app   *api.Application
	env   *api.Environment
	state *environmentState

	settings model.Settings
	// memory is the record, and saved what the cluster holds of it.
	memory *store.Memory
	saved  store.Memory
}

// run returns how the environment stands. It returns nil, and no error, when there is nothing
// to say yet or any more; whatever ends that state wakes the reconciler.
func (p *pass) run(ctx context.Context) (result *outcome, err error) {
	if p.memory, err = p.state.record.Value(); err != nil {
		return nil, err
	}
	p.saved = *p.memory
	if p.app != nil {
		p.settings = p.app.Settings(p.env)
		p.settings.ClusterDomain = p.ClusterDomain
	}
	switch {
	case !p.env.DeletionTimestamp.IsZero():
		return p.remove(ctx)
	case p.app == nil:
		message := fmt.Sprintf("there is no Application %s; connect it, or delete this Environment", p.env.Application())
		return &outcome{state: api.StateFailed, verdict: verdict{stalled, "NoApplication", message}}, nil
	case p.app.Spec.Suspend || p.env.Spec.Suspend:
		return settledOutcome(api.StateSuspended, `suspended: nothing is applied or repaired until "offshoot resume"`), nil
	case !p.assigned():
		return nil, nil
	case p.app.IsPreview(p.env) && p.env.Spec.Standing == api.Down:
		return p.down(ctx)
	case p.settings.Asleep && p.memory.Revision == nil:
		return p.resting(), nil
	}
	return p.converge(ctx)
}

// assigned reports whether the Application reconciler has said what this environment is to run.
func (p *pass) assigned() bool {
	switch {
	case !p.app.DeletionTimestamp.IsZero() || !controllerutil.ContainsFinalizer(p.env, api.Finalizer):
		return false
	case !p.app.HasRepository():
		return true
	case p.app.IsPreview(p.env):
		return p.env.Spec.Commit != "" && p.app.Status.DefaultBranch != ""
	}
	// A deployer can edit the spec, but must not be able to run a branch in the baseline.
	return p.app.Spec.Baseline && p.env.Spec.Commit != "" && p.env.Spec.Commit == p.app.Status.BaselineCommit
}

func (p *pass) claim(namespace string) tenancy.Claim {
	claim := tenancy.Claim{Namespace: namespace, Baseline: p.app != nil && !p.app.IsPreview(p.env)}
	if !claim.Baseline && namespace != model.Workspace(p.env.Application()) {
		claim.Environment = p.env.ShortName()
	}
	return claim
}

// converge runs the newest commit that can run, and keeps the last good one running otherwise.
func (p *pass) converge(ctx context.Context) (*outcome, error) {
	namespace := p.settings.Namespace()
	if old := p.memory.Namespace; old != "" && old != namespace && len(p.memory.Inventory) > 0 {
		if result, err := p.leave(ctx, namespace); result != nil || err != nil {
			return result, err
		}
	}
	if !p.app.HasRepository() && p.env.Spec.Manifest == "" && p.memory.Revision == nil {
		// "app deploy" needs the namespace first, to write secrets before the first pod starts.
		result := &outcome{state: api.StateWaiting, verdict: verdict{working, "NoManifest", `nothing is deployed yet; use "offshoot apply"`}}
		return result, p.tenancy.Ensure(ctx, p.app, p.claim(namespace))
	}
	plan, obstacle, err := p.plan(ctx)
	if plan == nil || err != nil {
		return obstacle, err
	}
	if err := p.tenancy.Ensure(ctx, p.app, p.claim(namespace)); err != nil {
		return nil, err
	}
	result, err := p.apply(ctx, plan)
	if err != nil {
		return nil, err
	}
	return result.behind(obstacle), nil
}

// plan renders the spec's commit, and makes it the memory's revision. If something keeps it
// from running, that is the obstacle, and the plan is of the last good commit, or nil.
func (p *pass) plan(ctx context.Context) (plan *render.Plan, obstacle *outcome, err error) {
	if next := p.candidate(); next != nil {
		problems := next.problems
		if next.revision != nil {
			var more model.Problems
			if plan, more, err = p.render(ctx, next.revision); err != nil {
				return nil, nil, err
			}
			problems = slices.Concat(problems, more).Sorted()
		}
		if obstacle = p.obstacle(next, problems); obstacle == nil {
			p.memory.Revision = next.revision
			return plan, nil, nil
		}
	}
	if p.memory.Revision == nil {
		return nil, obstacle, nil
	}
	plan, problems, err := p.render(ctx, p.memory.Revision)
	if len(problems) > 0 {
		obstacle = cmp.Or(obstacle, problemsOutcome(problems))
	}
	return plan, obstacle, err
}

func (p *pass) render(ctx context.Context, revision *store.Revision) (*render.Plan, model.Problems, error) {
	s := p.settings
	s.Commit, s.BaseImages, s.Touched, s.Images = revision.Commit, revision.BaseImages, revision.Touched, revision.Images
	if s.Images == nil {
		s.Images = map[string]string{}
	}
	if s.Mode == model.ModeShared {
		var err error
		if s.HasSecrets, err = p.withSecrets(ctx, revision.Declared); err != nil {
			return nil, nil, err
		}
	}
	plan, problems := render.Render(revision.Declared, revision.Base, s)
	return plan, problems, nil
}

// withSecrets returns the workloads that have a secret set by hand.
func (p *pass) withSecrets(ctx context.Context, declared *model.Declared) (map[model.WorkloadID]bool, error) {
	keys := make([]model.LiveKey, len(declared.Workloads))
	for i, w := range declared.Workloads {
		keys[i] = model.LiveKey{Namespace: p.settings.Namespace(), Kind: secretKind, Name: p.settings.SecretsName(w.ID)}
	}
	found, err := p.state.secrets.read(ctx, keys, p.newlyAsked())
	having := map[model.WorkloadID]bool{}
	for i, w := range declared.Workloads {
		if live := found[keys[i]]; live != nil && len(live.Data) > 0 {
			having[w.ID] = true
		}
	}
	return having, err
}

// asked sums up the requests to apply what was saved.
func (p *pass) asked() string {
	if len(p.env.Spec.Restarts) == 0 && p.env.Spec.Release == "" && p.app.HasRepository() {
		return ""
	}
	return digestOf(p.env.Spec.Restarts, p.env.Spec.Release)
}

func (p *pass) newlyAsked() bool { return p.asked() != p.saved.Asked }

// apply binds the plan and syncs it, twice if workloads must first learn their Services' addresses.
func (p *pass) apply(ctx context.Context, plan *render.Plan) (*outcome, error) {
	owner := p.owner(p.env.Name, p.settings.Namespace())
	facts, err := p.facts(ctx, owner, plan.Needs)
	if err != nil {
		return nil, err
	}
	p.memory.Namespace, p.memory.Asked = owner.Namespace, p.asked()
	var changes []apply.Change
	for {
		if facts.ClusterIPs, err = p.applier.ClusterIPs(ctx, owner); err != nil {
			return nil, err
		}
		var bound render.Bound
		bound, p.memory.Bound = render.Bind(plan, facts, p.memory.Bound)
		synced, err := p.sync(ctx, owner, bound)
		if err != nil {
			return nil, err
		}
		changes = append(changes, synced.Changes...)
		if !bound.Waiting || !slices.ContainsFunc(synced.Changes, madeService) || len(changes) > len(synced.Changes) {
			synced.Changes = changes
			return p.applied(bound, synced), nil
		}
	}
}

func madeService(change apply.Change) bool {
	return change.Kind == "Service" && change.Action != apply.Deleted
}

func (p *pass) facts(ctx context.Context, owner apply.Owner, needs model.Needs) (facts model.Facts, err error) {
	facts.Entropy = make([]byte, 32)
	_, _ = rand.Read(facts.Entropy)
	if facts.Live, err = p.state.facts.read(ctx, needs.Live, p.newlyAsked()); err != nil {
		return facts, err
	}
	if needs.Claims {
		facts.Claims, err = p.applier.Claims(ctx, owner)
	}
	return facts, err
}

// sync writes the record first, so that a crash at any point leaves nothing that it does not know of.
func (p *pass) sync(ctx context.Context, owner apply.Owner, bound render.Bound) (apply.Result, error) {
	waves := wavesOf(bound)
	p.memory.Inventory = p.memory.Inventory.With(waves)
	if err := p.save(ctx); err != nil {
		return apply.Result{}, err
	}
	// Receipts that cannot be read decode as empty, which is safe.
	receipts, _ := apply.DecodeReceipts(p.state.status.Receipts)
	result, err := p.applier.Sync(ctx, apply.Request{
		Owner: owner, Waves: waves, Inventory: p.memory.Inventory, Receipts: receipts,
		Prune:  !bound.Waiting && len(bound.Blocked) == 0,
		Urgent: p.state.status.Receipts != "",
		Retry:  p.env.Spec.Release + p.memory.Revision.Commit,
	})
	if err != nil {
		return result, err
	}
	p.memory.Inventory = result.Inventory
	hookPending := func(h apply.Health) bool { return h.State != apply.Ready && bound.RunsHook(model.Ref(h.Ref)) }
	if result.Complete && !bound.Waiting && !p.settings.Asleep && !slices.ContainsFunc(result.Health, hookPending) {
		p.memory.Bound.Applied()
	}
	return result, p.save(ctx)
}

func wavesOf(bound render.Bound) []apply.Wave {
	waves := make([]apply.Wave, len(bound.Waves))
	for i, wave := range bound.Waves {
		waves[i] = apply.Wave{Await: wave.Await, Objects: make([]apply.Object, len(wave.Objects))}
		for j, o := range wave.Objects {
			waves[i].Objects[j] = apply.Object{Unstructured: o.Unstructured(), Keep: o.Keep, Editable: o.Editable, Linger: o.Linger, Run: o.Run}
		}
	}
	return waves
}

func (p *pass) save(ctx context.Context) error {
	if p.state.record.Digest() != "" && reflect.DeepEqual(*p.memory, p.saved) {
		return nil
	}
	if err := p.state.record.Save(ctx, p.client, p.memory); err != nil {
		return err
	}
	p.saved = *p.memory
	return nil
}
