package lru

import "testing"

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c := New[string, int](10)
	c.Put("used", 1, 4)
	c.Put("idle", 2, 4)
	c.Put("idle", 2, 4)
	c.Get("used")
	c.Put("new", 3, 4)
	c.Put("huge", 4, 11)
	for key, want := range map[string]int{"used": 1, "idle": 0, "new": 3, "huge": 0} {
		if got, _ := c.Get(key); got != want {
			t.Errorf("%s = %d, want %d", key, got, want)
		}
	}
}
