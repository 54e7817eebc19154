package standin

// Limits that the tests in package standin_test probe.
const (
	MaxBatch        = maxBatch
	MaxTokenSeconds = maxTokenSeconds
)
