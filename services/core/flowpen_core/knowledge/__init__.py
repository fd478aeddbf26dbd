"""Knowledge bases: how they are stored, filled and searched. Only searching imports numpy."""
