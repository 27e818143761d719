package apply

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// isBeyondRights skips, with no request, a Role or binding that the server has
// refused before, and the bindings of a skipped Role.
func (p *pass) isBeyondRights(t *task) bool {
	if t.ref.Group != rbacGroup {
		return false
	}
	if role := p.tasks[boundRole(t)]; role != nil && role.ref.is("Role") && role.skipped != "" {
		t.skipped = fmt.Sprintf("it binds %s, which is skipped", role.ref)
	} else if t.receipt.Refused == p.attempt(t) {
		t.skipped = beyondRights(t)
	}
	return t.skipped != ""
}

// skipIfBeyondRights turns the server's refusal to let an application grant
// more than it holds into a skip. It returns any other error.
func (p *pass) skipIfBeyondRights(t *task, err error) error {
	// A ClusterRole that the application declares is skipped, and so never found.
	unknownRole := apierrors.IsNotFound(err) && boundRole(t).Kind == "ClusterRole"
	if t.ref.Group != rbacGroup || !escalates(err) && !unknownRole {
		return err
	}
	t.receipt.Refused, t.skipped = p.attempt(t), beyondRights(t)
	return nil
}

func (p *pass) attempt(t *task) digest { return digestOf(t.stamp.String(), string(p.retry[:])) }

func boundRole(t *task) Ref {
	role := at(t.Object.Object, "roleRef")
	return Ref{rbacGroup, text(role, "kind"), text(role, "name")}
}

func beyondRights(t *task) string {
	const advice = "grants more than the application holds; an administrator can extend the application's role"
	if t.ref.is("RoleBinding") {
		return fmt.Sprintf("%s is missing or %s", boundRole(t), advice)
	}
	return "it " + advice
}
