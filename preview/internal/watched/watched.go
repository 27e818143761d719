// Package watched waits for a watch to catch up with a write, so that whoever reads the watch
// next does not repeat it. What counts as caught up is left to the caller.
package watched

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Await reads the object from a watch, which costs no request, until caughtUp says so.
func Await(ctx context.Context, watch client.Reader, object client.Object, caughtUp func(exists bool) bool) error {
	key := client.ObjectKeyFromObject(object)
	return wait.PollUntilContextTimeout(ctx, time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		err := watch.Get(ctx, key, object)
		return caughtUp(err == nil), client.IgnoreNotFound(err)
	})
}
