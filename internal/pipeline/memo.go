package pipeline

// memo caches results by key, so that a value that many steps share through an alias is processed once. The zero value is empty.
type memo[K comparable, V any] map[K]V

func (m *memo[K, V]) getOrCompute(key K, compute func() V) V {
	result, found := (*m)[key]
	if !found {
		if *m == nil {
			*m = memo[K, V]{}
		}
		result = compute()
		(*m)[key] = result
	}
	return result
}
