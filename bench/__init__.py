"""The benchmark, and the peers that it and the differential tests compare Flowpen with."""
