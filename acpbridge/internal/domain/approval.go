package domain

// Approval is a request for the operator, as replicas show it to each other. The store reads only its id.
type Approval struct {
	ID string
	// Brief is for lists. Whole is there while the request waits, and Decision afterwards.
	Brief, Whole, Decision []byte
}
