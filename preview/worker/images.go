package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"offshoot.dev/offshoot/gitsource"
	"offshoot.dev/offshoot/preview/store"
	"offshoot.dev/offshoot/render"
	"offshoot.dev/offshoot/render/model"
)

const (
	// maxImageTries bounds the registry's work for one service. The running image counts from any depth.
	maxImageTries   = 25
	registryTimeout = 20 * time.Second
)

// chooseImages finds an image for each service that has its own in environment.yaml,
// and notes in c what is wrong or has not arrived.
func (r reading) chooseImages(ctx context.Context, revision *store.Revision, c *candidate) error {
	revision.Images, revision.Touched = map[string]string{}, map[string]bool{}
	for _, entry := range revision.Declared.Overlay.Services {
		touched, err := r.touches(entry.Paths)
		if err != nil {
			return err
		}
		if touched {
			revision.Touched[entry.Name] = true
		}
		image, problems := render.Image(entry, r.settings)
		c.problems = slices.Concat(c.problems, problems)
		if image == "" || len(problems) > 0 || (len(entry.Paths) > 0 && !touched) {
			continue
		}
		choices, err := r.imageChoices(ctx, entry)
		if err != nil {
			return err
		}
		chosen, err := r.pickImage(ctx, entry.Name, choices)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			text := fmt.Sprintf("the registry could not be asked for %s, so it was applied unchecked: %v", chosen, err)
			revision.Notes = append(revision.Notes, model.Note{Origin: entry.Image.Origin, Subject: entry.Name, Text: text, Warning: true})
		case chosen == "":
			c.missing = append(c.missing, choices[:min(len(choices), maxImageTries)]...)
			chosen = image
		}
		revision.Images[entry.Name] = chosen
	}
	return nil
}

func (r reading) touches(paths []string) (bool, error) {
	if len(paths) == 0 || r.env.Spec.MergeBase == "" {
		return len(paths) > 0, nil
	}
	return r.repository.Differs(gitsource.Commit(r.env.Spec.Commit), gitsource.Commit(r.env.Spec.MergeBase), paths)
}

// imageChoices names the image of each commit whose files equal the tip's, newest first.
func (r reading) imageChoices(ctx context.Context, entry model.ServiceOverlay) ([]string, error) {
	commits, err := r.repository.Equivalents(ctx, gitsource.Commit(r.env.Spec.Commit), gitsource.Commit(r.env.Spec.MergeBase), entry.Paths, 0)
	var choices []string
	for _, commit := range commits {
		at := r.settings
		at.Commit = string(commit)
		image, _ := render.Image(entry, at)
		choices = append(choices, image)
	}
	return slices.Compact(choices), err
}

// pickImage returns "" if the registry has none of the choices.
func (r reading) pickImage(ctx context.Context, service string, choices []string) (string, error) {
	if r.running != nil && slices.Contains(choices, r.running.Images[service]) && !unchecked(r.running, service) {
		return r.running.Images[service], nil
	}
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	for _, image := range choices[:min(len(choices), maxImageTries)] {
		found, err := r.registry.HasImage(ctx, image, r.logins)
		if err != nil && r.running != nil && slices.Contains(choices, r.running.Images[service]) {
			return r.running.Images[service], err
		}
		if found || err != nil {
			return image, err
		}
	}
	return "", nil
}

// unchecked reports whether a service's running image was applied without the registry's word.
func unchecked(revision *store.Revision, service string) bool {
	return slices.ContainsFunc(revision.Notes, func(note model.Note) bool { return note.Subject == service })
}
