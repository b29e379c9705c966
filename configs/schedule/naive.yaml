# All of the domain and all times at once.
name: naive
