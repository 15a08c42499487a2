import pytest

from tests.support.one_node import node


@pytest.fixture(scope="session")
def plane():
    """Nothing is stopped afterwards: it all ends with the namespaces."""
    return node.start()
