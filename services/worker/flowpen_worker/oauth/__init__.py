"""The OAuth client. In the worker, its calls pass the guard and its tokens enter no sandbox."""
