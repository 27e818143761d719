package schedule

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"offshoot.dev/offshoot/gitsource"
	"offshoot.dev/offshoot/gitsource/forge"
	"offshoot.dev/offshoot/preview/api"
)

// A branch that was already too old for a preview when the application was connected gets none
// until it is pushed. Its commit's age alone cannot say so later, since a new branch may start
// from an old commit, so the Application's status remembers those branches by digest.

func dormantDigest(branch string, commit gitsource.Commit) string {
	sum := sha256.Sum256([]byte(branch + " " + string(commit)))
	return hex.EncodeToString(sum[:6])
}

func (w *World) knownDormant(branch string) bool {
	if len(w.Application.Status.Dormant) == 0 {
		return false
	}
	_, found := slices.BinarySearch(w.Application.Status.Dormant, dormantDigest(branch, w.Listing.Heads[branch]))
	return found
}

func (w *World) tooOld(active time.Time) bool {
	sleepAfter := w.sleepAfter()
	return sleepAfter > 0 && w.Application.CreationTimestamp.Sub(active) > sleepAfter
}

// dormant reports whether a wanted branch is to wait for a push. Where pull requests decide,
// opening or touching one counts as a push, and its time needs no remembering.
func (w *World) dormant(branch string, tip Tip) bool {
	if !w.tooOld(tip.Time) {
		return false
	}
	if w.PullRequests != nil && NeedsPullRequests(&w.Application.Spec) && len(w.PullRequests.Of(branch)) > 0 {
		return !slices.ContainsFunc(w.PullRequests.Of(branch), func(r forge.PullRequest) bool { return !w.tooOld(r.UpdatedAt) })
	}
	return w.First
}

// Dormant returns the sorted digests that the Application's status is to hold.
func (w *World) Dormant() []string {
	if w.Listing == nil {
		return w.Application.Status.Dormant
	}
	digests := map[string]bool{}
	for branch, commit := range w.Listing.Heads {
		tip, described := w.tip(branch)
		remembered := w.Application.Spec.Previews == api.PreviewBranches && len(w.Application.Spec.Labels) == 0
		if w.knownDormant(branch) || (remembered && w.First && described && branch != w.Listing.Default && w.tooOld(tip.Time)) {
			digests[dormantDigest(branch, commit)] = true
		}
	}
	return slices.Sorted(maps.Keys(digests))
}

func (w *World) sleepAfter() time.Duration {
	if after := w.Application.Spec.SleepAfter; after != nil {
		return after.Duration
	}
	return 0
}
