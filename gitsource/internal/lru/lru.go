// Package lru is a cache bounded by the total cost of its values, usually their size in bytes.
package lru

import (
	"container/list"
	"sync"
)

// Cache drops its least recently used values to stay within its budget. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu           sync.Mutex
	budget, used int
	order        list.List
	items        map[K]*list.Element
}

type item[K comparable, V any] struct {
	key   K
	value V
	cost  int
}

// New makes an empty cache.
func New[K comparable, V any](budget int) *Cache[K, V] {
	return &Cache[K, V]{budget: budget, items: map[K]*list.Element{}}
}

// Get finds a value, and marks it as used.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.items[key]
	if !ok {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(item[K, V]).value, true
}

// Put stores a value, unless it alone exceeds the budget.
func (c *Cache[K, V]) Put(key K, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.items[key]; ok {
		c.remove(old)
	}
	if cost > c.budget {
		return
	}
	c.items[key] = c.order.PushFront(item[K, V]{key, value, cost})
	for c.used += cost; c.used > c.budget; {
		c.remove(c.order.Back())
	}
}

func (c *Cache[K, V]) remove(element *list.Element) {
	old := c.order.Remove(element).(item[K, V])
	delete(c.items, old.key)
	c.used -= old.cost
}
