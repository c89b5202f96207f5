package result

import (
	"slices"
	"sync"
	"time"
)

const (
	shelfBytes = 64 << 20
	shelfBooks = 256
	shelfLife  = 30 * time.Minute
)

// Shelf keeps the books that callers may come back to. The pages of a running
// task add up only if they come from one moment, and a direct message cannot
// be read from its agent at all. The zero value is an empty shelf.
type Shelf struct {
	mu    sync.Mutex
	books []shelved // least recently used first
	bytes int
}

type shelved struct {
	*Book
	size int
	used time.Time
}

// Put shelves a book. Older ones make room; the newest stays whatever its size.
func (s *Shelf) Put(book *Book) {
	edition := book.Edition()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(edition)
	s.add(book)
}

// Get returns the book of an edition, or nil if it is gone.
func (s *Shelf) Get(edition string) *Book {
	s.mu.Lock()
	defer s.mu.Unlock()
	book := s.remove(edition)
	if book != nil {
		s.add(book)
	}
	return book
}

func (s *Shelf) add(book *Book) {
	newest := shelved{book, book.Size(), time.Now()}
	s.books, s.bytes = append(s.books, newest), s.bytes+newest.size
	for len(s.books) > 1 && (s.bytes > shelfBytes || len(s.books) > shelfBooks || time.Since(s.books[0].used) > shelfLife) {
		s.remove(s.books[0].edition)
	}
}

func (s *Shelf) remove(edition string) *Book {
	i := slices.IndexFunc(s.books, func(b shelved) bool { return b.edition == edition })
	if i < 0 {
		return nil
	}
	found := s.books[i]
	s.books, s.bytes = slices.Delete(s.books, i, i+1), s.bytes-found.size
	return found.Book
}
