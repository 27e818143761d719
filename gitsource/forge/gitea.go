package forge

import (
	"context"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// Gitea states no limits. These fit the narrowest columns of the databases that it runs on.
const (
	giteaCommentLimit     = 65535
	giteaDescriptionLimit = 255
)

type giteaAPI struct {
	repository
	http *http.Client
}

func newGitea(repo repository, t *transport) Forge {
	return newClient(&giteaAPI{repository: repo, http: t.client()}, giteaCommentLimit)
}

// giteaCall makes a client for one call, since the library keeps its context on the client.
func giteaCall[T any](ctx context.Context, g *giteaAPI, call func(*gitea.Client) (T, *gitea.Response, error)) (_ T, next int, _ error) {
	var none T
	// An empty version stops the library from asking the server for one.
	rest, err := gitea.NewClient(strings.TrimSuffix(g.api.String(), Gitea.apiPath()),
		gitea.SetContext(ctx), gitea.SetHTTPClient(g.http), gitea.SetGiteaVersion(""))
	if err != nil {
		return none, 0, err
	}
	result, resp, err := call(rest)
	if err != nil {
		return none, 0, err
	}
	return result, resp.NextPage, nil
}

func (g *giteaAPI) pullRequests(ctx context.Context, page int) ([]PullRequest, int, error) {
	list, next, err := giteaCall(ctx, g, func(c *gitea.Client) ([]*gitea.PullRequest, *gitea.Response, error) {
		return c.ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{
			State: gitea.StateOpen, ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize},
		})
	})
	return convert(list, giteaPullRequest), next, err
}

func giteaPullRequest(from *gitea.PullRequest) PullRequest {
	pr := PullRequest{
		Number: int(from.Index),
		Title:  from.Title,
		URL:    from.HTMLURL,
		Labels: convert(from.Labels, func(l *gitea.Label) string { return l.Name }),
		Draft:  from.Draft,
		Fork:   true,
	}
	if from.Updated != nil {
		pr.UpdatedAt = *from.Updated
	}
	if head, base := from.Head, from.Base; head != nil && base != nil {
		pr.Branch, pr.Base, pr.Commit = head.Ref, base.Ref, head.Sha
		if strings.HasPrefix(head.Ref, "refs/pull/") {
			pr.Branch = head.Name // the branch is gone, or there never was one
		}
		// Any reader can push to refs/for/ (AGit). Such a request names this repository but no branch.
		pr.Fork = isFork(head.RepoID, base.RepoID) || pr.Branch == ""
	}
	return pr
}

func (g *giteaAPI) self(ctx context.Context) (string, error) {
	user, _, err := giteaCall(ctx, g, (*gitea.Client).GetMyUserInfo)
	if err != nil {
		return "", err
	}
	return user.UserName, nil
}

func giteaComment(c *gitea.Comment) comment {
	if c == nil || c.Poster == nil {
		return comment{}
	}
	return comment{id: c.ID, author: c.Poster.UserName, body: c.Body}
}

func (g *giteaAPI) comments(ctx context.Context, number, page int) ([]comment, int, error) {
	list, next, err := giteaCall(ctx, g, func(c *gitea.Client) ([]*gitea.Comment, *gitea.Response, error) {
		return c.ListIssueComments(g.owner, g.name, int64(number), gitea.ListIssueCommentOptions{
			ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize},
		})
	})
	if refusedWith(err, http.StatusInternalServerError) != nil {
		// Gitea answers 500 here for a pull request that was deleted, and 404 only when asked for it.
		_, _, missing := giteaCall(ctx, g, func(c *gitea.Client) (*gitea.Issue, *gitea.Response, error) {
			return c.GetIssue(g.owner, g.name, int64(number))
		})
		if refusedWith(missing, http.StatusNotFound) != nil {
			err = missing
		}
	}
	return convert(list, giteaComment), next, err
}

func (g *giteaAPI) comment(ctx context.Context, _ int, id int64) (comment, error) {
	found, _, err := giteaCall(ctx, g, func(c *gitea.Client) (*gitea.Comment, *gitea.Response, error) {
		return c.GetIssueComment(g.owner, g.name, id)
	})
	return giteaComment(found), err
}

func (g *giteaAPI) createComment(ctx context.Context, number int, body string) (comment, error) {
	created, _, err := giteaCall(ctx, g, func(c *gitea.Client) (*gitea.Comment, *gitea.Response, error) {
		return c.CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	})
	return giteaComment(created), err
}

func (g *giteaAPI) editComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := giteaCall(ctx, g, func(c *gitea.Client) (*gitea.Comment, *gitea.Response, error) {
		return c.EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: body})
	})
	return err
}

func (g *giteaAPI) setStatus(ctx context.Context, commit string, s Status) error {
	_, _, err := giteaCall(ctx, g, func(c *gitea.Client) (*gitea.Status, *gitea.Response, error) {
		return c.CreateStatus(g.owner, g.name, commit, gitea.CreateStatusOption{
			State:       gitea.StatusState(s.State),
			Context:     s.Context,
			Description: oneLine(s.Description, giteaDescriptionLimit),
			TargetURL:   s.URL,
		})
	})
	return err
}
