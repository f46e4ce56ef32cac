"""What can be tuned: OpenCL C, its families, and each routine as a list of launches.

Nothing here touches a driver or a database.
"""
