package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"offshoot.dev/offshoot/preview/view"

	"offshoot.dev/offshoot/preview/ops"
	"offshoot.dev/offshoot/render/model"
	"offshoot.dev/offshoot/render/report"
)

// change is an action that writes, which the baseline accepts only when the form says that it is meant.
func (s *site) change(do operation) http.Handler {
	return s.action(func(ctx context.Context, r request, t *ops.Target) (answer, error) {
		if t.Environment.ShortName() == model.Baseline && r.PostFormValue("confirm") != model.Baseline {
			return answer{}, invalid("This changes the baseline of " + t.Application.Name + ". Tick the box to confirm that you mean to.")
		}
		return do(ctx, r, t)
	})
}

func restartPending(ctx context.Context, r request, t *ops.Target) (answer, error) {
	ids, err := r.RestartPending(ctx, t)
	if len(ids) == 0 {
		return answer{Message: "Every workload already runs with its saved values."}, err
	}
	return answer{Message: fmt.Sprintf("Restarting %s in %s.", view.Count(len(ids), "workload"), t)}, err
}

func wake(ctx context.Context, r request, t *ops.Target) (answer, error) {
	_, err := r.Up(ctx, t, nil, nil)
	return answer{Message: fmt.Sprintf("Starting %s.", t)}, err
}

func sleep(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return answer{Message: fmt.Sprintf("Putting %s to sleep.", t)}, r.Sleep(ctx, t)
}

// form is what the dialogs send about one name of one workload.
type form struct {
	workload    model.WorkloadID
	name, value string
	restart     bool
}

// readForm refuses a workload that the environment does not have.
func readForm(ctx context.Context, r request, t *ops.Target) (form, error) {
	id, err := r.Workload(ctx, t, "", string(r.workloadID()))
	return form{id, strings.TrimSpace(r.PostFormValue("name")), r.PostFormValue("value"), r.PostFormValue("restart") != ""}, err
}

// onWorkload runs an edit of a workload and words its outcome. done says what the edit did, as in "Saved".
func onWorkload(ctx context.Context, r request, t *ops.Target, done string, edit func(form) (*ops.Outcome, error)) (answer, error) {
	f, err := readForm(ctx, r, t)
	if err != nil {
		return answer{}, err
	}
	outcome, err := edit(f)
	if err != nil {
		return answer{}, err
	}
	result := answer{Message: fmt.Sprintf("%s %s for %s in %s.", done, f.name, f.workload.Name(), t)}
	switch {
	case outcome.Restarted && f.name == "":
		result.Message = fmt.Sprintf("Restarting %s in %s.", f.workload.Name(), t)
	case outcome.Restarted:
		result.Message += " Its pods are restarting."
	case outcome.Unchanged:
		result.Message = fmt.Sprintf("%s was already as you asked, so nothing changed.", f.name)
	case outcome.RestartToApply:
		result.Message += " Its pods keep their values until they restart."
	}
	for _, warning := range outcome.Warnings {
		result.Warnings = append(result.Warnings, sentence(warning))
	}
	if len(outcome.Problems) > 0 {
		result.Warnings = append(result.Warnings, "It cannot be applied until this is fixed: "+outcome.Problems[0].String())
	}
	return result, nil
}

func restartWorkload(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "", func(f form) (*ops.Outcome, error) { return r.Restart(ctx, t, f.workload) })
}

func setVariable(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Saved", func(f form) (*ops.Outcome, error) {
		if strings.Contains(f.value, report.Bullets) {
			return nil, invalid("The bullets in this value only stand for a masked part. Write a reference such as ${DB_PASSWORD} in their place.")
		}
		return r.SetVariables(ctx, t, f.workload, map[string]string{f.name: f.value}, f.restart)
	})
}

func deleteVariable(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Deleted", func(f form) (*ops.Outcome, error) {
		return r.DeleteVariables(ctx, t, f.workload, []string{f.name}, f.restart)
	})
}

func restoreVariable(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Restored", func(f form) (*ops.Outcome, error) {
		return r.ResetVariables(ctx, t, f.workload, []string{f.name}, f.restart)
	})
}

func setSecret(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Saved the secret", func(f form) (*ops.Outcome, error) {
		return r.WorkloadSecrets(t, f.workload).Set(ctx, map[string]string{f.name: f.value}, f.restart)
	})
}

func deleteSecret(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Deleted the secret", func(f form) (*ops.Outcome, error) {
		return r.WorkloadSecrets(t, f.workload).Delete(ctx, []string{f.name}, f.restart)
	})
}

func rollBackSecret(ctx context.Context, r request, t *ops.Target) (answer, error) {
	return onWorkload(ctx, r, t, "Rolled back", func(f form) (*ops.Outcome, error) {
		return r.WorkloadSecrets(t, f.workload).Rollback(ctx, f.name, f.restart)
	})
}

func revealSecret(ctx context.Context, r request, t *ops.Target) (answer, error) {
	f, err := readForm(ctx, r, t)
	if err != nil {
		return answer{}, err
	}
	value, err := r.WorkloadSecrets(t, f.workload).Reveal(ctx, f.name)
	value, _ = ops.IndentJSON(value)
	return answer{Value: value}, err
}
