def pytest_itemcollected(item):
    """`make test-buckets` runs every test of this folder again."""
    item.add_marker("any_storage")
